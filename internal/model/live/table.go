package live

import (
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Key names an object of a known kind.
type Key struct{ Namespace, Name string }

func (k Key) String() string {
	if k.Namespace == "" {
		return k.Name
	}
	return k.Namespace + "/" + k.Name
}

// Compare orders keys by namespace, then name.
func (k Key) Compare(other Key) int {
	if k.Namespace != other.Namespace {
		return strings.Compare(k.Namespace, other.Namespace)
	}
	return strings.Compare(k.Name, other.Name)
}

// Version is a resourceVersion. Those of one kind of object grow with every change.
type Version uint64

// VersionOf parses a resourceVersion. One that is no number gives 0, which every cache has seen.
func VersionOf(resourceVersion string) Version {
	v, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return Version(v)
}

// Table holds the objects of one kind. They are replaced, never changed, so they may be kept.
type Table[T any] struct {
	// Version is that of the last change that the table has seen.
	Version Version

	keyOf   func(*T) Key
	items   map[Key]*T
	indexes []upkeep[T]
}

// upkeep keeps one index in step with its table.
type upkeep[T any] struct{ add, remove func(*T) }

func newTable[T any](keyOf func(*T) Key) *Table[T] {
	return &Table[T]{keyOf: keyOf, items: map[Key]*T{}}
}

// onChange has see called for each object that comes or goes, after the indexes made so far.
func (t *Table[T]) onChange(see func(*T)) { t.indexes = append(t.indexes, upkeep[T]{see, see}) }

// KeyOf returns the key that the table holds item under.
func (t *Table[T]) KeyOf(item *T) Key { return t.keyOf(item) }

// Get returns the object, or nil.
func (t *Table[T]) Get(key Key) *T { return t.items[key] }

// All yields every object, in no particular order.
func (t *Table[T]) All() iter.Seq[*T] { return maps.Values(t.items) }

// Len returns the number of objects.
func (t *Table[T]) Len() int { return len(t.items) }

// Put adds or replaces an object.
func (t *Table[T]) Put(item *T) {
	key := t.keyOf(item)
	t.Delete(key)
	t.items[key] = item
	for _, ix := range t.indexes {
		ix.add(item)
	}
}

// Delete removes an object, if it is there.
func (t *Table[T]) Delete(key Key) {
	item, ok := t.items[key]
	if !ok {
		return
	}
	delete(t.items, key)
	for _, ix := range t.indexes {
		ix.remove(item)
	}
}

// index groups a table's objects. Groups are kept sorted, so that decisions are repeatable
// without sorting.
type index[G comparable, T any] struct {
	keyOf    func(*T) Key
	groupsOf func(*T) []G
	groups   map[G][]*T
}

func newIndex[G comparable, T any](t *Table[T], groupsOf func(*T) []G) *index[G, T] {
	ix := &index[G, T]{keyOf: t.keyOf, groupsOf: groupsOf, groups: map[G][]*T{}}
	t.indexes = append(t.indexes, upkeep[T]{ix.add, ix.remove})
	return ix
}

func (ix *index[G, T]) find(group G, item *T) (int, bool) {
	return slices.BinarySearchFunc(ix.groups[group], ix.keyOf(item), func(other *T, key Key) int {
		return ix.keyOf(other).Compare(key)
	})
}

func (ix *index[G, T]) add(item *T) {
	for _, group := range ix.groupsOf(item) {
		if i, found := ix.find(group, item); !found {
			ix.groups[group] = slices.Insert(ix.groups[group], i, item)
		}
	}
}

func (ix *index[G, T]) remove(item *T) {
	for _, group := range ix.groupsOf(item) {
		if i, found := ix.find(group, item); found {
			ix.groups[group] = slices.Delete(ix.groups[group], i, i+1)
		}
		if len(ix.groups[group]) == 0 {
			delete(ix.groups, group)
		}
	}
}

// only returns group as the one group of an object, or none if it does not belong.
func only[G any](group G, belongs bool) []G {
	if !belongs {
		return nil
	}
	return []G{group}
}
