package strategy_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
)

func TestEvictionsThatWereBookedBeforeAScaleDownGoOneByOne(t *testing.T) {
	booked := func(e *cked.Entry) {
		ref := cked.WorkloadRef{Kind: cked.KindReplicaSet, ObjectName: cked.ObjectName{Namespace: "shop", Name: "web"}, UID: "web"}
		e.Baselines, e.Attempt.Evicting = []cked.Baseline{{WorkloadRef: ref, Ready: 8}}, []types.UID{"web-1", "web-2"}
	}
	check(t, []rule{
		{"and do not wait for each other", given(replica("web-1", "n1", 3), replica("web-2", "n1", 3), replica("web-3", "n2", 3), entry("n1", secured, booked)),
			"drain-node(evict-pods shop/web-1); n1 waits on recovery ReplicaSet shop/web; wake in 10m0s"},
	})
}
