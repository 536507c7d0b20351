package dashboard

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

func TestInChromium(t *testing.T) {
	browser := startChromium(t)
	// One at a time, as only the tab in front is kept up to date.
	for name, test := range map[string]func(*testing.T, *rod.Browser){
		"every state": everyState, "live": liveUpdate, "keyboard": keyboard, "markup": markupStaysText, "5000 nodes": largeFleet,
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
	b.await(`all(".nodes a").sort((a, b) => a.text.localeCompare(b.text)).map((a) => a.className)`,
		"held,queued,draining,needs-action,retired,maintenance,queued,cordoned,not-ready,ready,ready,ready")
	b.shows(".zone:last-child", "zone-c 4", nodeName(2), nodeName(11))
	b.shows("#totals", "11 of 12", "In progress 3", "Waiting 3", "Need action 1", "24 hours 1")
	b.shows("#warnings", "No good reply from provider: exit status 3")
	b.await(`all("#decommission h3").map((h) => h.innerText.at(-1))`, "3,2,1,0")
	b.shows("#decommission", "draining, stalled", "2 pods left", "pdb shop/web", "see kubectl get pdb")
	b.shows("#reboot", nodeName(5), "rebooting")
	b.shows("#repair", nodeName(6), "queue disabled", "unhealthy")
	b.shows("#timeline", nodeName(4)+" drained in 30m")
	b.await(`performance.getEntriesByType("resource").every((r) => r.name.startsWith(location.origin))`, "true")

	for scheme, darkOnLight := range map[string]bool{"light": true, "dark": false} {
		b.must(proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}.Call(b.page))
		b.await(`["color", "backgroundColor"].map((p) => getComputedStyle(document.body)[p].match(/\d+/)[0] < 128)`, fmt.Sprint(darkOnLight, ",", !darkOnLight))
		b.picture("-" + scheme)
	}
	b.must(b.page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: 390, Height: 800}))
	b.await("document.documentElement.scrollWidth <= innerWidth", "true")
}

func liveUpdate(t *testing.T, browser *rod.Browser) {
	s := newSite(t, 3)
	b := s.open(browser, "")
	b.eval(`(window.kept = all(".nodes a")[1]).focus()`)

	s.save([]*cked.Entry{s.entry(1, cked.Draining)}, budget)
	s.record(cked.Record{ID: 1, Operation: "cordon-node", Status: cked.RecordCompleted, Targets: []string{nodeName(1)}})
	b.shows("#decommission", nodeName(1), "shop/web")
	b.shows("#history", "cordon-node", "completed")
	b.await("[kept.className, document.activeElement === kept]", "draining,true")

	nodes := s.nodes.Swap(nil)
	b.shows("#failure", "still reading")
	s.nodes.Store(new((*nodes)[1:]))
	b.counts(".nodes a", 2)
	b.counts("#failure:empty", 1)

	s.Close()
	b.shows("#failure", "cked does not answer")
	b.shows("#decommission", "shop/web")
}

func keyboard(t *testing.T, browser *rod.Browser) {
	const focused = "document.activeElement.id || document.activeElement.text"
	s := newSite(t, 9)
	s.save([]*cked.Entry{s.entry(4, cked.Draining)}, budget)
	b := s.open(browser, "")

	// The filter, the two states of the legend, and then the fleet, which is one stop.
	b.press(input.Tab, input.Tab, input.Tab, input.Tab)
	b.await(focused, nodeName(0))
	b.press(input.End, input.ArrowUp, input.ArrowLeft)
	b.await(focused, nodeName(4))
	b.press(input.Enter)
	b.await(focused, "detail")
	b.shows("#detail", nodeName(4), "zone-b", "requested by admin@ops1", "shop/web")
	b.picture("-detail")
	b.press(input.Escape)
	b.await(focused, nodeName(4))
	b.counts("#detail", 0)
	b.press(input.Tab)
	b.await(`document.activeElement.closest("section").id`, "decommission")

	b.press('/', 'p', 'd', 'b', ' ', 'w', 'e', 'b')
	b.await(`[location.search, all(".nodes a").map((a) => a.text)]`, "?q=pdb+web,"+nodeName(4))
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
	s.save([]*cked.Entry{e}, cked.Blocker{Reason: markup, Object: markup, Message: markup})
	s.record(cked.Record{ID: 1, Operation: markup, Command: cked.Command{Name: markup, Target: markup}, Targets: []string{markup}, Info: markup, Error: markup})
	putJSON(s, "notices", []state.Notice{{Kind: markup, Node: markup, Message: markup}})
	s.put("leader/1", markup)
	s.put("reboots/write-index", markup)
	for range 2 {
		for _, part := range []string{".leader", "#warnings", "#fleet", "#decommission", "#notices", "#timeline", "#history", "#detail"} {
			b.shows(part, "<x-mark>")
		}
		b.counts("x-mark", 0)
		b.await(`[all("#q")[0].value, new URLSearchParams(all(".nodes a")[0].search).get("node")]`, markup+","+markup)
		b.must(b.page.Reload())
		b.must(b.page.WaitLoad())
	}
	b.await(`document.body.appendChild(Object.assign(document.createElement("script"), {text: "window.ran = true"})) && window.ran`, "undefined")
}

func largeFleet(t *testing.T, browser *rod.Browser) {
	s := newSite(t, 5000)
	var entries []*cked.Entry
	for i := 1000; i < 1500; i++ {
		entries = append(entries, s.entry(i, []cked.Status{cked.Done, cked.Draining, cked.Queued, cked.Queued, cked.Queued}[i/100%5]))
	}
	s.save(entries, budget)
	b := s.open(browser, "")
	b.counts(".nodes a", 5000)
	b.counts("#decommission .entry", fewRows)
	b.await(`all("#fleet")[0].offsetHeight < innerHeight`, "true")
	b.picture("-whole")

	b.click(`nav [data-key="queued"]`)
	b.counts(".nodes a", 300)
	b.click("#decommission .more a")
	b.counts("#decommission .entry", 300)
	b.press('/')
	b.must(b.page.InsertText(strings.ToUpper(nodeName(1499))))
	b.await(`all(".nodes a, .entry h3").map((e) => e.innerText)`, nodeName(1499)+","+nodeName(1499))
}
