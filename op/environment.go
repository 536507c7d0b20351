package op

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/roster"
)

// environment returns the variables that every hook and command gets. Its operator has confirmed the
// address, or else the entry has none.
func environment(e *cked.Entry) []string {
	address, _ := roster.CommandAddress(e)
	env := []string{
		"CKED_NODE_NAME=" + e.Node,
		"CKED_NODE_ADDRESS=" + address,
		"CKED_NODE_UID=" + string(e.Machine.UID),
		"CKED_ENTRY=" + e.ID().String(),
	}
	if order := e.Maintenance; order != nil {
		for _, key := range slices.Sorted(maps.Keys(order.Params)) {
			env = append(env, cked.ParamVariable(key)+"="+order.Params[key])
		}
	}
	return env
}

// input returns what a hook or procedure reads on its standard input. seen may be nil.
func input(e *cked.Entry, seen *cked.NodeMetadata) []byte {
	// A script gets empty maps, and never null.
	metadata := cked.NodeMetadata{Labels: map[string]string{}, Annotations: map[string]string{}}
	if seen != nil {
		maps.Copy(metadata.Labels, seen.Labels)
		maps.Copy(metadata.Annotations, seen.Annotations)
	}
	// An entry has been read from JSON, or is about to be stored as such.
	data, _ := json.Marshal(struct {
		*cked.Entry
		cked.NodeMetadata
	}{e, metadata})
	return append(data, '\n')
}
