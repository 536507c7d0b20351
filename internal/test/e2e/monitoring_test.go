package e2e

import (
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster/loopback"
	"github.com/cked/cked/internal/test/testcluster/testprometheus"
)

func freeAddress(w *world) string {
	port, err := loopback.Reserve("127.0.0.1")
	w.must(err)
	w.t.Cleanup(port.Release)
	return port.String()
}

func awaitPage(w *world, url string, words ...string) {
	w.t.Helper()
	w.eventually(url, func() error {
		resp, err := http.Get(url)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		page, err := io.ReadAll(resp.Body)
		if err != nil {
			return err
		}
		return contains(string(page), words...)
	})
}

func TestAStalledDrainFiresItsAlertAndShowsOnTheDashboard(t *testing.T) {
	w := newWorld(t, "n1")
	metrics, dashboard := freeAddress(w), freeAddress(w)
	rules, err := os.ReadFile(deployFolder + "/monitoring/alerts.yml")
	w.must(err)
	prometheus := testprometheus.New(t, testprometheus.Options{Rules: string(rules), Targets: []string{metrics}})
	w.protectedApp("web", 1, "0")
	w.addNodes("n2")
	w.setCluster("decommission: {drain: {timeout: 1s}}")
	spawn(w, "--http", metrics, "--dashboard", dashboard)
	awaitLeader(w)
	prometheus.Await(`cked_leader == 1 unless on () ALERTS{alertname="CkedDrainStalled"}`)

	w.add("n1")
	prometheus.Await(`ALERTS{alertname="CkedDrainStalled", alertstate="firing", queue="decommission", severity="warning"}`)
	prometheus.Await(`cked_blockers{reason="pdb"} == 1`)
	awaitPage(w, "http://"+dashboard, "n1: needs action", "n2: in service", "draining, stalled", w.Namespace+"/web", "cordon-node")

	setMaxUnavailable(w, "web", 1)
	w.awaitDone("n1", cked.Removed)
	prometheus.Await(`cked_stalled_drains{queue="decommission"} == 0`)
	prometheus.Await(`cked_evictions_total{result="evicted"} == 1`)
	prometheus.Await(`cked_drain_duration_seconds_count{queue="decommission", result="drained"} == 1`)
	awaitPage(w, "http://"+dashboard, "removed, took", "remove-node")
}
