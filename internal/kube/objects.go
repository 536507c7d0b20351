package kube

import (
	"fmt"

	"k8s.io/client-go/tools/cache"
)

// objects is a store of whole objects that share a namespace. Only its reflector may call it.
type objects[O any, P object[O]] struct {
	byName map[string]P
	// changed hears of each change. before is nil for a new object, and after for one that is gone.
	changed func(before, after P)
	// listed, if set, is called each time that all objects have been read.
	listed func()
}

func newObjects[O any, P object[O]](changed func(before, after P)) *objects[O, P] {
	return &objects[O, P]{byName: map[string]P{}, changed: changed}
}

func (s *objects[O, P]) Transformer() cache.TransformFunc {
	return func(item any) (any, error) {
		if _, ok := item.(P); !ok {
			return nil, fmt.Errorf("unexpected %T in a watch", item)
		}
		return item, nil
	}
}

func (s *objects[O, P]) Update(item any) error { return s.Add(item) }
func (s *objects[O, P]) Resync() error         { return nil }

func (s *objects[O, P]) Add(item any) error {
	after := item.(P)
	before := s.byName[after.GetName()]
	if before != nil && before.GetUID() != after.GetUID() {
		s.drop(before.GetName())
		before = nil
	}
	s.byName[after.GetName()] = after
	if before == nil || before.GetResourceVersion() != after.GetResourceVersion() {
		s.changed(before, after)
	}
	return nil
}

func (s *objects[O, P]) Delete(item any) error {
	s.drop(item.(P).GetName())
	return nil
}

func (s *objects[O, P]) drop(name string) {
	if before := s.byName[name]; before != nil {
		delete(s.byName, name)
		s.changed(before, nil)
	}
}

func (s *objects[O, P]) Replace(items []any, _ string) error {
	kept := make(map[string]bool, len(items))
	for _, item := range items {
		kept[item.(P).GetName()] = true
		_ = s.Add(item)
	}
	for name := range s.byName {
		if !kept[name] {
			s.drop(name)
		}
	}
	if s.listed != nil {
		s.listed()
	}
	return nil
}
