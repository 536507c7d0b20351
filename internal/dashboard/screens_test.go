package dashboard

import (
	"fmt"
	"testing"
	"time"

	"github.com/go-rod/rod"
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

// busySite has some of everything, on its first six nodes.
func busySite(t *testing.T, size int) *site {
	s := newSite(t, size)
	s.put("cluster", `{"name": "tokyo"}`)
	ago := func(minutes int) time.Time { return time.Now().Add(-time.Duration(minutes) * time.Minute) }
	for i := range size {
		s.node(i).Name, s.node(i).Labels[corev1.LabelTopologyZone] = fmt.Sprintf("node-%c%d", 'a'+i%3, i/3+1), fmt.Sprintf("tokyo-%c", 'a'+i%3)
	}
	s.node(5).Status.Conditions = nil

	stuck, removed := s.entry(0, cked.Draining), s.entry(1, cked.Done)
	removed.Node, removed.Result, removed.FinishedAt = "node-c0", cked.Removed, ago(24)
	for _, e := range []*cked.Entry{stuck, removed} {
		e.Batch, e.Reason = "rack-7", "end of lease"
		for i := range 2 {
			e.Note(cked.Event{At: ago(29), Kind: cked.EventMoved, Message: "evicted", Pods: []string{
				fmt.Sprint("shop/web-df4dd865b-x2x8", i), fmt.Sprint("shop/cart-6b7c9-q7ml", i), fmt.Sprint("pay/api-77d5f-zz4k", i), fmt.Sprint("search/index-", i),
			}})
		}
	}
	blocker := closedBudget
	blocker.Since = ago(28)
	s.save([]*cked.Entry{stuck}, blocker)
	s.save([]*cked.Entry{removed, s.failedRepair(5)})

	reboots := s.rollout(cked.Rollout{Name: "kernel-6.12", Status: cked.RolloutRunning, Wave: 1, WaveEnds: []int{1, 3, 4}}, 1, cked.Done, cked.Done, cked.Draining)
	reboots[0].FinishedAt, reboots[1].FinishedAt = ago(21), ago(8)
	for i, minutes := range []int{27, 15, 4} {
		reboots[i].AdmittedAt, reboots[i].Timeline[1].At, reboots[i].Reason = ago(minutes), ago(minutes), "kernel update"
	}
	s.save(reboots, cked.Blocker{
		Reason: cked.ReasonPDB, Object: "shop/web", Workload: "Deployment shop/web", Since: ago(1),
		Message: "47 of 48 pods healthy, 47 required; will wait for web-df4dd865b-ds28q to be Ready",
	})
	s.record(cked.Record{
		ID: 1, Operation: "drain-node", Status: cked.RecordCompleted, Targets: []string{stuck.Node}, StartAt: ago(29), EndAt: ago(28),
		Command: cked.Command{Name: "evict-pods"}, Pods: stuck.Timeline[2].Pods,
	})
	s.record(cked.Record{
		ID: 2, Operation: "repair-machine", Status: cked.RecordCancelled, Targets: []string{s.node(5).Name}, StartAt: ago(2), EndAt: ago(1),
		Command: cked.Command{Name: "run-repair-command", Target: "ipmitool"}, Error: "repair_command: no route to the BMC",
	})
	return s
}

// everyScreen is the test to look at, with -screenshots.
func everyScreen(t *testing.T, browser *rod.Browser) {
	for _, size := range []int{6, 5000} {
		b := busySite(t, size).open(browser, "")
		for _, width := range []int{1280, 390} {
			b.Resize(width, 800)
			b.Await(`all("#page *").filter((e) => e.getBoundingClientRect().right > innerWidth).map((e) => e.outerHTML)`, "")
			b.Await(`all("#action .copy")[0].getBoundingClientRect().bottom < innerHeight`, "true")
			for _, scheme := range []string{"light", "dark"} {
				b.Prefer(scheme)
				b.Picture(fmt.Sprintf("-%d-%d-%s", size, width, scheme))
			}
		}
		b.Click("#action .name")
		b.Shows("#detail", "moved evicted 4 pods")
		b.Picture(fmt.Sprintf("-%d-detail", size))
	}
}
