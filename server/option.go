package server

import (
	"fmt"
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/op"
)

// Option extends a server.
type Option struct{ apply func(*Server) error }

// WithStep makes every entry pass a step at a hook point. Steps at one point run in the order in
// which they were added, after the point's hook. Give every replica the same steps.
func WithStep(point cked.HookPoint, step cked.Step) Option {
	return Option{func(s *Server) error {
		switch {
		case !slices.Contains(point.Choices(), string(point)):
			return fmt.Errorf("step %q: %q is not a hook point; use one of %v", step.Name, point, point.Choices())
		case step.Name == "" || step.Next == nil:
			return fmt.Errorf("step %q at %s: it needs both a Name and a Next", step.Name, point)
		case step.Name == op.HookStepName || slices.ContainsFunc(s.steps[point], func(other cked.Step) bool { return other.Name == step.Name }):
			return fmt.Errorf("step %q at %s: that name is taken; choose another", step.Name, point)
		}
		s.steps[point] = append(s.steps[point], step)
		return nil
	}}
}
