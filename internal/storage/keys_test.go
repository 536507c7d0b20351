package storage

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cked/cked/internal/model/state"
)

// everyKey returns the keys that cked writes. Those that are numbered end in a slash.
func everyKey(t *testing.T) []string {
	source, err := os.ReadFile("keys.go")
	must(t, err)
	keys := []string{inventoryKey(state.Provider, partPoll)}
	for _, constant := range regexp.MustCompile(`(?m)^\t(key|prefix)(\w+) += "(.+)"`).FindAllStringSubmatch(string(source), -1) {
		if !strings.HasPrefix(constant[2], "CKE") {
			keys = append(keys, constant[3])
		}
	}
	for _, queue := range queues {
		keys = append(keys, queueKey(queue, partEntries), queueKey(queue, partProgress), queueKey(queue, partNextIndex), queueKey(queue, partDisabled))
		if isShared(queue) {
			keys = append(keys, queueKey(queue, partWhole))
		}
	}
	for _, inventory := range searches {
		keys = append(keys, inventoryKey(inventory, partDisabled), inventoryKey(inventory, partVariables), inventoryKey(inventory, partPoll))
	}
	slices.Sort(keys)
	return keys
}

func TestTheManualListsEveryKey(t *testing.T) {
	manual, err := os.ReadFile("../../docs/etcd.md")
	must(t, err)
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(.+?)` \\|").FindAllStringSubmatch(string(manual), -1) {
		listed = append(listed, strings.Split(regexp.MustCompile(`<\w+>`).ReplaceAllString(row[1], ""), "`, `")...)
	}
	if slices.Sort(listed); !slices.Equal(listed, everyKey(t)) {
		t.Errorf("the manual lists\n%v\nand there are\n%v", listed, everyKey(t))
	}
}

func TestTheFixtureHasEveryKindOfKey(t *testing.T) {
	// One queue stands for the others.
	kind := func(key string) string {
		return regexp.MustCompile(`^(decommission|reboot|repair|maintenance)s/|[0-9a-f]{16}$|kernel-6$|worker-1$`).ReplaceAllString(key, "")
	}
	stored := slices.Collect(maps.Keys(withAdditions(t)))
	for _, key := range everyKey(t) {
		if !transient(key) && !slices.ContainsFunc(stored, func(s string) bool { return kind(s) == kind(key) }) {
			t.Errorf("%s is in no fixture", key)
		}
	}
}
