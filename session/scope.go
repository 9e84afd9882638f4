package session

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/graph"
	"github.com/argali-ml/argali/internal/guard"
)

// The kinds of device.
const (
	cpu = "cpu"
	gpu = "gpu"
)

// scope holds the nodes that were made between two moments. It names a device or else a node to stay with.
type scope struct {
	after, until int64
	device       string
	anchor       *graph.Node
}

// Device asks that the nodes which build makes run on the named device, such as "cpu:1" or "gpu:0". Their
// gradients run there too. Of nested scopes the innermost counts.
func (g *Graph) Device(name string, build func()) {
	kind, number, numbered := strings.Cut(strings.ToLower(name), ":")
	index, err := strconv.ParseUint(number, 10, 31)
	if kind != cpu && kind != gpu || numbered && err != nil {
		g.within(&scope{}, build, fmt.Errorf("%q is no name of a device, as cpu:0 and gpu:1 are", name))
		return
	}
	g.within(&scope{device: fmt.Sprint(kind, ":", index)}, build, nil)
}

// Colocate puts the nodes that build makes on the same device as a tensor, whatever [Graph.Device] scopes
// lie around it. Together they form a colocation group, and groups that share a node are one.
func (g *Graph) Colocate(with engine.Tensor, build func()) {
	anchor, err := internals.Node(with)
	if err == nil && g.made() && !internals.Trace(g.call).Admits(anchor) {
		anchor, err = nil, errors.New("the tensor to colocate with belongs to another graph")
	}
	g.within(&scope{anchor: anchor}, build, err)
}

func (g *Graph) within(s *scope, build func(), mistake error) {
	switch {
	case !g.made():
		return
	case build == nil:
		g.fail(errors.New("a scope needs a function that makes its nodes"))
		return
	}
	g.fail(mistake)
	s.after, s.until = graph.Now(), math.MaxInt64
	g.scopes = append(g.scopes, s)
	g.fail(guard.Run(func() error {
		build()
		return nil
	}))
	s.until = graph.Now()
}

// wishes returns the device that was asked for a node, if any, and the nodes that it must stay with.
func (g *Graph) wishes(n *graph.Node) (device string, anchors []*graph.Node) {
	for _, s := range g.scopes {
		if n.Serial() <= s.after || n.Serial() > s.until {
			continue
		}
		if device = s.device; s.anchor != nil {
			anchors = append(anchors, s.anchor)
		}
	}
	return device, anchors
}
