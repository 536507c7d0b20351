package dashboard

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/contact"
)

// These are the questions that a person on call puts to the page.

var closedBudget = cked.Blocker{
	Reason: cked.ReasonPDB, Object: "shop/keep-one", Workload: "StatefulSet shop/postgres", Pod: "shop/postgres-0", NeedsAction: true, Since: time.Now(),
	Message: "it can never pass: 1 of 1 pod healthy, 1 required", Command: "kubectl -n shop describe pdb keep-one",
}

func aBlockerNamesItsWorkload(t *testing.T, browser *rod.Browser) {
	s := newSite(t, 3)
	s.save([]*cked.Entry{s.entry(1, cked.Draining)}, closedBudget)
	b := s.open(browser, "?q=postgres")
	b.Await(`all(".nodes a").map((a) => a.text)`, nodeName(1))
	b.Shows("#action", "StatefulSet shop/postgres", "shop/postgres-0", closedBudget.Command)

	b.Click("#action .copy")
	b.Await(`getSelection()`, closedBudget.Command)
	b.Shows("#action .copy", "Copied")
}

func everyMovedPodCanBeSeen(t *testing.T, browser *rod.Browser) {
	s := newSite(t, 2)
	pods := strings.Fields("shop/a shop/b shop/c shop/d shop/e shop/f shop/g shop/h shop/i pay/ledger-0")
	e := s.entry(0, cked.Done)
	e.Note(cked.Event{At: e.FinishedAt, Kind: cked.EventMoved, Message: "evicted", Pods: pods})
	s.save([]*cked.Entry{e})
	s.put("records/0000000000000001", fmt.Sprintf(`{"id": "1", "status": "completed", "operation": "drain-node", "targets": [%q], "pods": ["%s"],
		"command": {"name": "evict-pods", "target": "shop/a, shop/b, shop/c and 7 more"}}`, nodeName(0), strings.Join(pods, `", "`)))
	b := s.open(browser, "?node="+nodeName(0))
	b.Eval(`all("#detail details").forEach((d) => d.open = true)`)
	b.Shows("#detail", pods...)

	b.Press(input.Escape)
	b.Counts("#detail", 0)
	b.Click("#history summary")
	b.Shows("#history", pods...)
	b.Press('/', 'l', 'e', 'd', 'g', 'e', 'r')
	b.Await(`all(".nodes a").map((a) => a.text)`, nodeName(0))
	// What was unfolded stays so through updates.
	b.Shows("#history", pods...)
}

func finishedEntriesAreListed(t *testing.T, browser *rod.Browser) {
	s := newSite(t, 2)
	ended := time.Now().Add(-30 * time.Hour)
	e := s.entry(0, cked.Done)
	e.Result, e.AdmittedAt, e.FinishedAt, e.Requeues = cked.Removed, ended.Add(-5*time.Minute), ended, 1
	e.Timeline = []cked.Event{
		{At: ended.Add(-time.Hour), Kind: cked.EventRequested}, {At: ended.Add(-45 * time.Minute), Kind: cked.EventAdmitted},
		{At: ended.Add(-20 * time.Minute), Kind: cked.EventRequeued}, {At: e.AdmittedAt, Kind: cked.EventAdmitted},
	}
	s.save([]*cked.Entry{e, s.entry(1, cked.Done)})
	s.nodes.Store(new((*s.nodes.Load())[1:]))
	b := s.open(browser, "")
	b.Shows("main", nodeName(0))
	b.Shows("#finished .row:last-of-type", nodeName(0), "removed", "took 45m", "2 attempts", "30h ago")
	b.Click("#finished .row:last-of-type a")
	b.Shows("#detail", "no Node of this name", "took 45m", "30h ago")
}

func outcomesStayTrue(t *testing.T, browser *rod.Browser) {
	s := newSite(t, 3)
	cleared := s.failedRepair(1)
	cleared.Status, cleared.Result, cleared.FinishedAt = cked.Cancelled, "", time.Now()
	s.save([]*cked.Entry{s.failedRepair(0), cleared, s.entry(2, cked.Done)})
	b := s.open(browser, "")
	b.Await(`all("main")[0].innerText.includes("cancelled")`, "false")
	b.Shows("#totals", "Done in 24 hours 1", "2 failed", "Need action 1")
	b.Shows("#action", nodeName(0), "failed", "no route to the BMC", "ckecli repair-queue delete 0")
	b.Shows(`#finished [data-key="repair/1"]`, "failed", "deleted", "no route to the BMC", "took 29m")
}

func outagesAreSaid(t *testing.T, browser *rod.Browser) {
	s := newSite(t, 3)
	s.save([]*cked.Entry{s.entry(1, cked.Draining)}, budget)
	b := s.open(browser, "?node="+nodeName(1))
	down := contact.Status{Err: errors.New("connection refused"), CurrentAt: time.Now().Add(-20 * time.Minute)}

	s.report.Store(&contact.Report{Kubernetes: down})
	b.Shows("#failure", "Kubernetes", "20m old", "connection refused")
	s.report.Store(&contact.Report{})
	b.Counts("#failure:empty", 1)

	// With etcd down, what was last read can still be looked through.
	s.etcd.Members[0].Stop()
	s.report.Store(&contact.Report{Etcd: down})
	b.Shows("#failure", "etcd", "20m old")
	b.Press('/', 'w', 'e', 'b')
	b.Await(`all(".nodes a").map((a) => a.text)`, nodeName(1))
	b.Picture("-etcd")

	s.Close()
	b.Shows("#failure", "cked does not answer", "20m old")
	b.Shows("#decommission", "shop/web")
	b.Click("#detail .heading a")
	b.Counts("#detail", 0)
	b.Click(".nodes a")
	b.Shows("#detail", nodeName(1), "once cked answers")
	b.Press(input.Escape)
	b.Counts("#detail", 0)
}

func countsAgreeAndAnExactNameOpens(t *testing.T, browser *rod.Browser) {
	s := newSite(t, 4)
	s.node(0).Name, s.node(1).Name = "db10", "db1"
	s.node(0).Status.Conditions, s.node(2).Status.Conditions = nil, nil
	s.save([]*cked.Entry{s.entry(0, cked.Draining), s.entry(1, cked.Queued)})
	b := s.open(browser, "")
	b.Shows("#fleet nav", "not ready 2")
	b.Shows("#totals", "2 of 4")
	b.Click(`nav [data-key="not-ready"]`)
	b.Await(`all(".nodes a").map((a) => a.text)`, "db10,"+nodeName(2))

	b = s.open(browser, "")
	b.Press('/', 'D', 'B', '1', input.Enter)
	b.Await(`all("#detail h2").map((h) => h.innerText)`, "db1")
	b.Await(`all("#decommission .name").map((a) => a.text)`, "db1,db10")
}

func aPhoneLeadsWithWhatNeedsAction(t *testing.T, browser *rod.Browser) {
	s := newSite(t, 40)
	s.put("cluster", `{"name": "production-payments-europe-west4-bare-metal-cluster-number-seventeen"}`)
	s.save([]*cked.Entry{s.entry(1, cked.Draining)}, closedBudget)
	s.record(cked.Record{
		ID: 1, Operation: "pre-drain-hook", Status: cked.RecordCompleted, Targets: []string{nodeName(1)}, StartAt: time.Now(), EndAt: time.Now(),
		Command: cked.Command{Name: "run-hook", Target: "/usr/local/libexec/" + strings.Repeat("long", 20)},
	})
	b := s.open(browser, "")
	b.Resize(360, 740)
	b.Shows("h1", "production-payments")
	b.Await(`all("h1")[0].offsetHeight < 40`, "true")
	b.Await(`all("#action .copy")[0].getBoundingClientRect().bottom < innerHeight`, "true")
	b.Await(`all("#page *").filter((e) => e.getBoundingClientRect().right > innerWidth).map((e) => e.outerHTML)`, "")
	b.Shows("#history", "completed")
}

func focusOutlivesItsNode(t *testing.T, browser *rod.Browser) {
	s := newSite(t, 6)
	b := s.open(browser, "")
	b.Eval(`all(".nodes a")[0].focus()`)
	s.nodes.Store(new((*s.nodes.Load())[1:]))
	b.Counts(".nodes a", 5)
	b.Await(`document.activeElement.text`, nodeName(3))
}

func whatNeedsActionIsCounted(t *testing.T, browser *rod.Browser) {
	s := newSite(t, 45)
	var guarded []*cked.Entry
	for i := range 40 {
		guarded = append(guarded, s.entry(i, cked.Held))
	}
	s.save(guarded, cked.Blocker{Reason: cked.ReasonMassRemoval, Object: "cluster.yml", NeedsAction: true})
	s.save([]*cked.Entry{s.entry(40, cked.Draining)}, cked.Blocker{Reason: cked.ReasonHook, Object: "pre_drain", Message: "exit status 1", Failing: true, NeedsAction: true})
	s.save([]*cked.Entry{s.entry(41, cked.Held)}, cked.Blocker{Reason: cked.ReasonHold, NeedsAction: true})
	// One that has stalled waits for something that will clear.
	stalled := s.entry(42, cked.Draining)
	stalled.Attempt.Stalled = true
	s.save([]*cked.Entry{stalled}, budget)
	// A hook that has only just failed needs nobody yet.
	s.save([]*cked.Entry{s.entry(43, cked.Draining)}, cked.Blocker{Reason: cked.ReasonHook, Object: "pre_drain", Failing: true})
	b := s.open(browser, "")
	b.Shows("#totals", "Need action 41")
	b.Shows(`#decommission [data-key="43"] .failed`, "draining, hook failed")
	// The many of one cause do not push the one of another out of sight.
	b.Shows("#action", "mass-removal 40", nodeName(40), "draining, hook failed", "exit status 1")

	b = s.open(browser, "?q=nothing")
	b.Shows("#decommission", "none match")
	b.Shows("#action", "none match")
	b.Shows("#reboot", "none open")
}

func hookOutputIsPlainAndFolded(t *testing.T, browser *rod.Browser) {
	s := newSite(t, 1)
	output := "\x1b[31mrun `kubectl get pods` first\x1b[0m " + strings.Repeat("and then some ", 65) + "the end"
	e := s.entry(0, cked.Draining)
	e.Note(cked.Event{At: time.Date(2024, 2, 29, 13, 4, 5, 0, time.UTC), Kind: cked.EventStep, Message: output})
	s.save([]*cked.Entry{e}, cked.Blocker{Reason: cked.ReasonHook, Object: "pre_drain", Message: output, NeedsAction: true})
	s.record(cked.Record{ID: 1, Operation: "pre-drain-hook", Error: output})
	b := s.open(browser, "")
	b.Resize(360, 740)
	b.Shows("main", "run `kubectl get pods` first and then")
	b.Await(`[all("main")[0].innerText.includes("the end"), all("#action .entry")[0].offsetHeight < innerHeight / 2]`, "false,true")
	b.Click("#action summary")
	b.Shows("#action", "the end")

	b = s.open(browser, "?node="+nodeName(0))
	b.Shows("#detail", "2024-02-29 13:04:05")
	b.Await(`document.body.textContent.includes("[31m")`, "false")
}

func aRolloutIsShownByWave(t *testing.T, browser *rod.Browser) {
	s := newSite(t, 12)
	s.save(s.rollout(cked.Rollout{Name: "kernel", Status: cked.RolloutRunning, Wave: 1, WaveEnds: []int{1, 4, 10}}, 0, cked.Done, cked.Done, cked.Rebooting, cked.Queued))
	s.rollout(cked.Rollout{Name: "bios", Status: cked.RolloutFailed, WaveEnds: []int{1, 2}, GivenUp: map[string]string{nodeName(10): "it has not come back"}}, 10)
	b := s.open(browser, "")
	b.Shows("main", "kernel")
	b.Await(`all("main > section").map((s) => s.id)`, "action,rollouts,open,fleet,finished,timeline,history")
	b.Shows(`#rollouts [data-key="kernel"]`, "running", "Wave 1 1 of 1 done", "Wave 2 1 of 3 done", "1 under way", "Wave 3 0 of 6 done")
	b.Shows("#action", "bios", "failed", "ckecli rollout resume bios --skip "+nodeName(10))
	b.Shows("#totals", "1 failed rollout")
}
