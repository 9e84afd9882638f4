//go:build requirements

package layout

// Nothing builds this file. It makes "go mod tidy" keep two requirements in go.mod, for the sake of modules that import Argali.
// gorgonia's arrow requires grpc and genproto of 2021. Without newer ones beside them, a user who adds an import of grpc gets
// that old version, and the packages that have since left genproto are in two modules at once: an "ambiguous import".
import (
	_ "google.golang.org/genproto/googleapis/type/dayofweek"
	_ "google.golang.org/grpc/codes"
)
