package storage

import (
	"fmt"
	"slices"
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
	keyClaim       = "claim"
	keyStateID     = "state-id"
	keyCluster     = "cluster"
	keyPolicy      = "policy"
	keyConstraints = "constraints"
	keyPause       = "pause"
	keyClusterFile = "cluster-file"
	keyStatus      = "status"
	keyNotices     = "notices"
	keyOutbox      = "outbox"
	keyListed      = "listed"
	keyTurn        = "turn"
	keyImport      = "import"
	keyNextRecord  = "records"
	prefixRecords  = "records/"
	prefixLeader   = "leader/"
	prefixRuns     = "runs/"
	prefixCauses   = "triggers/nodes/"

	prefixRollouts = "rollouts/data/"
	// keyRolloutTurn changes whenever a person changes a rollout, which voids what was decided before.
	keyRolloutTurn = "rollouts/turn"

	keySabakanURL     = "sabakan/url"
	keyTemplate       = "sabakan/template"
	keyTemplatePolicy = "sabakan/template-policy"
	keyMachines       = "sabakan/machines"
	keyInstances      = "provider/instances"

	// Only a real CKE writes these.
	keyCKEVault   = "vault"
	keyCKEVersion = "config-version"
)

// The keys in each queue's folder.
const (
	partEntries   = "data/"
	partWhole     = "entries/"
	partProgress  = "progress/"
	partNextIndex = "write-index"
	partDisabled  = "disabled"
)

// The keys in an inventory's folder, besides partDisabled.
const (
	partVariables = "query-variables"
	partPoll      = "poll"
)

var queues = cked.Queues()

func queueKey(queue cked.Queue, part string) string { return string(queue) + "s/" + part }

func entryKey(id cked.EntryID) string { return numbered(queueKey(id.Queue, partEntries), id.Index) }

func progressKey(id cked.EntryID) string { return numbered(queueKey(id.Queue, partProgress), id.Index) }

func isProgress(key string) bool {
	return slices.ContainsFunc(queues, func(queue cked.Queue) bool { return strings.HasPrefix(key, queueKey(queue, partProgress)) })
}

func numbered(prefix string, n int64) string { return fmt.Sprintf("%s%016x", prefix, n) }

// numberOf undoes numbered.
func numberOf(key, prefix string) (int64, bool) {
	digits, ok := strings.CutPrefix(key, prefix)
	if !ok {
		return 0, false
	}
	// Any other spelling of the number would give one entry two keys.
	n, err := strconv.ParseUint(digits, 16, 63)
	if err != nil || numbered(prefix, int64(n)) != key {
		return 0, false
	}
	return int64(n), true
}
