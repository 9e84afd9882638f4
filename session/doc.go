// Package session is the level below models: build a [Graph] of placeholders, variables and the functions
// of package ops, and run parts of it in a [Session], with feeds and fetches.
//
//	g := session.NewGraph()
//	x := g.Placeholder("x", engine.Float32, -1)
//	total := ops.Sum(x)
//
//	s, err := session.New(g, session.Config{})
//	feeds := map[string]*engine.Array{"x": values}
//	results, err := s.Run(ctx, session.RunOptions{Feeds: feeds}, total)
//
// It runs on the same planner and kernels as package keras. What it adds is a say in where each node
// runs, and a report of what each took. docs/session.md is the manual.
package session

import "github.com/argali-ml/argali/internal/enginedoor"

var internals = enginedoor.Open()
