package keras

import (
	"fmt"
	"slices"

	"github.com/argali-ml/argali/internal/prim"
)

// equalize comes before a step, and gives all workers the chief's value of each variable that anything but a
// step has written on any of them: at first all, and later those that a callback has set.
func (j *job) equalize() error {
	c, variables := j.crew, j.trace.variables
	if c == nil || j.introduced && !c.listening {
		return nil
	}
	if !j.introduced {
		var types []byte
		for _, v := range variables {
			types = fmt.Append(types, v.DType(), v.Shape())
		}
		if _, err := c.introduce(introduction{Settings: []setting{hashedSetting("the shapes of the variables", types)}}); err != nil {
			return err
		}
		j.introduced = true
	}
	writers, lengths, err := c.call(variablesTopic, oneIf(slices.ContainsFunc(variables, c.isTouched)), int64(len(variables)))
	switch {
	case err != nil:
		return err
	case lengths != int64(c.world.Size()*len(variables)):
		return errOutOfStep
	case writers == 0:
		return nil
	}
	return c.broadcastTouched(variables)
}

func (c *crew) isTouched(v *Variable) bool {
	version, known := c.versions[v]
	return !known || version != internals.Version(v)
}

func (c *crew) broadcastTouched(variables []*Variable) error {
	writers := make([]int64, len(variables))
	for i, v := range variables {
		writers[i] = oneIf(c.isTouched(v))
	}
	if err := c.world.SumInts(writers); err != nil {
		return err
	}
	arrays := make([]*prim.Array, len(variables))
	for i, v := range variables {
		var err error
		if writers[i] == 0 {
			continue
		}
		if arrays[i], err = internals.Storage(v); err != nil {
			return err
		}
	}
	// Drawing a first value may have failed on one worker alone.
	if _, _, err := c.call(broadcastTopic, 0, 0); err != nil {
		return err
	}
	for i, a := range arrays {
		if a == nil || len(a.Bytes()) == 0 {
			continue
		}
		if err := c.world.Broadcast(a.Bytes()); err != nil {
			return err
		}
		internals.Touch(variables[i])
	}
	return nil
}

// noteEqual follows a step, which leaves its variables equal on all workers.
func (c *crew) noteEqual(variables []*Variable) {
	if c == nil {
		return
	}
	for _, v := range variables {
		c.versions[v] = internals.Version(v)
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
