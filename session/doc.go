// Package session is the level below models: build a [Graph] of placeholders, variables and the functions
// of package ops, and run parts of it in a [Session], with feeds and fetches.
//
// It runs on the same planner and kernels as package keras. What it adds is a say in where each node
// runs, and a report of what each took.
package session

import "github.com/argali-ml/argali/internal/enginedoor"

var internals = enginedoor.Open()
