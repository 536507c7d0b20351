package dashboard

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/contact"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/test/testcluster/testchromium"
)

func TestInChromium(t *testing.T) {
	browser := testchromium.Start(t)
	// One at a time, as only the tab in front is kept up to date.
	for name, test := range map[string]func(*testing.T, *rod.Browser){
		"every state": everyState, "live": liveUpdate, "keyboard": keyboard, "markup": markupStaysText, "5000 nodes": largeFleet,
		"workload": aBlockerNamesItsWorkload, "moved pods": everyMovedPodCanBeSeen, "finished": finishedEntriesAreListed,
		"outcomes": outcomesStayTrue, "outages": outagesAreSaid, "exact name": countsAgreeAndAnExactNameOpens, "phone": aPhoneLeadsWithWhatNeedsAction,
		"focus": focusOutlivesItsNode, "needs action": whatNeedsActionIsCounted, "hook output": hookOutputIsPlainAndFolded, "rollout": aRolloutIsShownByWave,
		"screens": everyScreen,
	} {
		t.Run(name, func(t *testing.T) { test(t, browser) })
	}
}

var budget = cked.Blocker{Reason: cked.ReasonPDB, Object: "shop/web", Message: "2 of 3 pods are healthy; see `kubectl get pdb`", Since: time.Now()}

func everyState(t *testing.T, browser *rod.Browser) {
	s := newSite(t, 12)
	s.node(7).Spec.Unschedulable = true
	s.node(8).Status.Conditions = nil
	stalled, reboot, repair := s.entry(3, cked.Draining), s.entry(5, cked.Rebooting), s.entry(6, cked.Queued)
	stalled.Attempt.Stalled = true
	reboot.Queue, reboot.Address = cked.Reboots, "192.0.2.5"
	repair.Queue, repair.Address, repair.Repair = cked.Repairs, "192.0.2.6", &cked.RepairOrder{Operation: "unhealthy", MachineType: "bmc"}
	s.save([]*cked.Entry{s.entry(0, cked.Held), s.entry(1, cked.Queued), s.entry(4, cked.Done), reboot, repair})
	s.save([]*cked.Entry{s.entry(2, cked.Draining), stalled}, budget)
	s.put("repairs/disabled", "true")
	s.put("policy", `{"provider": {"command": ["ask"]}}`)
	putJSON(s, "provider/poll", state.Poll{LastFailure: time.Now(), LastError: "exit status 3"})

	b := s.open(browser, "")
	b.Await(`all(".nodes a").sort((a, b) => a.text.localeCompare(b.text)).map((a) => a.className)`,
		"held,queued,draining,draining,retired,maintenance,queued,cordoned,not-ready,ready,ready,ready")
	b.Shows(".zone:last-child", "zone-c 4", nodeName(2), nodeName(11))
	b.Shows("#totals", "11 of 12", "In progress 3", "Waiting 3", "Need action 0", "24 hours 1")
	b.Shows("#warnings", "No good reply from provider: exit status 3")
	b.Await(`all("#decommission h3").map((h) => h.innerText.at(-1))`, "2,3,1,0")
	b.Shows("#decommission", "draining, stalled", "2 pods left", "pdb shop/web", "see kubectl get pdb")
	b.Shows("#reboot", nodeName(5), "rebooting")
	b.Shows("#repair", nodeName(6), "queue disabled", "unhealthy")
	b.Shows("#timeline", nodeName(4)+" drained, took 30m")
	b.Await(`performance.getEntriesByType("resource").every((r) => r.name.startsWith(location.origin))`, "true")

	for scheme, darkOnLight := range map[string]bool{"light": true, "dark": false} {
		b.Prefer(scheme)
		b.Await(`["color", "backgroundColor"].map((p) => getComputedStyle(document.body)[p].match(/\d+/)[0] < 128)`, fmt.Sprint(darkOnLight, ",", !darkOnLight))
		b.Picture("-" + scheme)
	}
	b.Resize(390, 800)
	b.Await("document.documentElement.scrollWidth <= innerWidth", "true")
}

func liveUpdate(t *testing.T, browser *rod.Browser) {
	s := newSite(t, 3)
	b := s.open(browser, "")
	b.Eval(`(window.kept = all(".nodes a")[1]).focus()`)

	s.save([]*cked.Entry{s.entry(1, cked.Draining)}, budget)
	s.record(cked.Record{ID: 1, Operation: "cordon-node", Status: cked.RecordCompleted, Targets: []string{nodeName(1)}})
	b.Shows("#decommission", nodeName(1), "shop/web")
	b.Shows("#history", "cordon-node", "completed")
	b.Await("[kept.className, document.activeElement === kept]", "draining,true")

	nodes := s.nodes.Swap(nil)
	b.Shows("#failure", "still reading")
	s.nodes.Store(new((*nodes)[1:]))
	b.Counts(".nodes a", 2)
	b.Counts("#failure:empty", 1)

	s.Close()
	b.Shows("#failure", "cked does not answer")
	b.Shows("#decommission", "shop/web")
}

func keyboard(t *testing.T, browser *rod.Browser) {
	const focused = "document.activeElement.id || document.activeElement.text"
	s := newSite(t, 9)
	s.save([]*cked.Entry{s.entry(4, cked.Draining)}, budget)
	b := s.open(browser, "")

	// The filter, the entry, the two states of the legend, and then the fleet, which is one stop.
	b.Press(input.Tab, input.Tab, input.Tab, input.Tab, input.Tab)
	b.Await(focused, nodeName(0))
	b.Press(input.End, input.ArrowUp, input.ArrowLeft)
	b.Await(focused, nodeName(4))
	b.Press(input.Enter)
	b.Await(focused, "detail")
	b.Shows("#detail", nodeName(4), "zone-b", "requested by admin@ops1", "shop/web")
	b.Picture("-detail")
	b.Press(input.Escape)
	b.Await(focused, nodeName(4))
	b.Counts("#detail", 0)
	b.Press(input.Tab)
	b.Await(`document.activeElement.closest("section").id`, "timeline")

	b.Press('/', 'p', 'd', 'b', ' ', 'w', 'e', 'b')
	b.Await(`[location.search, all(".nodes a").map((a) => a.text)]`, "?q=pdb+web,"+nodeName(4))
}

func markupStaysText(t *testing.T, browser *rod.Browser) {
	const markup = `"'><x-mark>` + "`<x-mark>`"
	s := newSite(t, 1)
	node := s.node(0)
	node.Name, node.Labels[corev1.LabelTopologyZone], node.Status.NodeInfo.KubeletVersion = markup, markup, markup
	node.Spec.Taints, node.Status.Addresses = []corev1.Taint{{Key: markup}}, []corev1.NodeAddress{{Address: markup}}
	e := s.entry(0, cked.Draining)
	e.Reason, e.Batch, e.RequestedBy, e.ClaimsLeft = markup, markup, markup, []string{markup}
	e.Note(cked.Event{At: time.Now(), Kind: markup, By: markup, Message: markup, Pods: []string{markup}})
	b := s.open(browser, "?"+url.Values{"node": {markup}, "q": {markup}}.Encode())

	// These arrive through the script, and after the reload straight from the server.
	s.save([]*cked.Entry{e}, cked.Blocker{Reason: markup, Object: markup, Message: markup, Workload: markup, Pod: markup, Command: markup, NeedsAction: true})
	s.record(cked.Record{ID: 1, Operation: markup, Command: cked.Command{Name: markup, Target: markup}, Targets: []string{markup}, Pods: []string{markup}, Info: markup, Error: markup})
	putJSON(s, "notices", []state.Notice{{Kind: markup, Node: markup, Message: markup}})
	s.put("leader/1", markup)
	s.report.Store(&contact.Report{Kubernetes: contact.Status{Err: errors.New(markup)}})
	s.put("reboots/write-index", markup)
	for range 2 {
		for _, part := range []string{"#failure", ".leader", "#warnings", "#filter", "#action", "#fleet", "#decommission", "#notices", "#timeline", "#history", "#detail"} {
			b.Shows(part, "<x-mark>")
		}
		b.Counts("x-mark", 0)
		b.Await(`[all("#q")[0].value, new URLSearchParams(all(".nodes a")[0].search).get("node")]`, markup+","+markup)
		s.must(b.Page.Reload())
		s.must(b.Page.WaitLoad())
	}
	b.Await(`document.body.appendChild(Object.assign(document.createElement("script"), {text: "window.ran = true"})) && window.ran`, "undefined")
}

func largeFleet(t *testing.T, browser *rod.Browser) {
	s := newSite(t, 5000)
	var entries []*cked.Entry
	for i := 1000; i < 1500; i++ {
		entries = append(entries, s.entry(i, []cked.Status{cked.Done, cked.Draining, cked.Queued, cked.Queued, cked.Queued}[i/100%5]))
	}
	s.save(entries, budget)
	b := s.open(browser, "")
	b.Counts(".nodes a", 5000)
	b.Counts("#decommission .entry", fewRows)
	b.Await(`all("#fleet")[0].offsetHeight < innerHeight`, "true")
	b.Picture("-whole")

	b.Click(`nav [data-key="queued"]`)
	b.Counts(".nodes a", 300)
	b.Click("#decommission .more a")
	b.Counts("#decommission .entry", 300)
	b.Press('/')
	s.must(b.Page.InsertText(strings.ToUpper(nodeName(1499))))
	b.Await(`all(".nodes a, .entry h3").map((e) => e.innerText)`, nodeName(1499)+","+nodeName(1499))
}
