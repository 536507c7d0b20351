package storage

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/cked/cked"
)

// formatVersion is the layout that this program reads and writes.
const formatVersion = 1

// The keys under the prefix. docs/etcd.md describes their values.
const (
	keyFormat      = "format-version"
	keyClusterUID  = "cluster-uid"
	keyCluster     = "cluster"
	keyPolicy      = "policy"
	keyConstraints = "constraints"
	keyStatus      = "status"
	keyNotices     = "notices"
	keyListed      = "listed"
	keyTurn        = "turn"
	keyNextRecord  = "records"
	prefixRecords  = "records/"
	prefixLeader   = "leader/"

	// Only a real CKE writes these.
	keyCKEVault   = "vault"
	keyCKEVersion = "config-version"
)

// The keys in each queue's folder.
const (
	partEntries   = "data/"
	partProgress  = "progress/"
	partNextIndex = "write-index"
	partDisabled  = "disabled"
)

var queues = []cked.Queue{cked.Decommissions}

func queueKey(queue cked.Queue, part string) string { return string(queue) + "s/" + part }

func entryKey(id cked.EntryID) string { return numbered(queueKey(id.Queue, partEntries), id.Index) }

func progressKey(id cked.EntryID) string { return numbered(queueKey(id.Queue, partProgress), id.Index) }

func numbered(prefix string, n int64) string { return fmt.Sprintf("%s%016x", prefix, n) }

// numberOf undoes numbered.
func numberOf(key, prefix string) (int64, bool) {
	digits, ok := strings.CutPrefix(key, prefix)
	if !ok || len(digits) != 16 {
		return 0, false
	}
	n, err := strconv.ParseInt(digits, 16, 64)
	return n, err == nil
}
