package cli

import (
	"slices"
	"testing"
	"time"

	"github.com/cked/cked"
)

func TestAReportCountsASurgedPodOnceAndOnlyIfItLeft(t *testing.T) {
	e := &cked.Entry{Timeline: []cked.Event{
		{Kind: cked.EventMoved, Message: "surged", Pods: []string{"shop/web-b", "shop/web-a", "shop/put-back"}},
		{Kind: cked.EventMoved, Message: "evicted", Pods: []string{"shop/web-b", "shop/db-0"}, MorePods: 2},
		{Kind: cked.EventMoved, Message: "evicted", Pods: []string{"shop/web-a"}},
	}}
	n := newReportedNode("n1", e)

	n.add(row{Entry: e}, time.Time{})

	if want := []string{"shop/web-b", "shop/db-0", "shop/web-a"}; !slices.Equal(n.Pods, want) || n.PodsMoved != 5 {
		t.Errorf("it counts %d pods and names %v, want 5 and %v", n.PodsMoved, n.Pods, want)
	}
}
