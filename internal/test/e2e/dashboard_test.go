package e2e

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/testchromium"
)

// crowd has others watch a dashboard, each with a filter of their own, and one who never reads the answer.
func crowd(w *world, address string) {
	slow, err := net.Dial("tcp", address)
	w.must(err)
	w.t.Cleanup(func() { _ = slow.Close() })
	go func() { _, _ = io.WriteString(slow, strings.Repeat("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", 2000)) }()
	for i := range 20 {
		go func() {
			for delay.For(w.ctx, time.Second) == nil {
				for _, path := range []string{"/live", fmt.Sprint("/?q=", i)} {
					if resp, err := http.Get("http://" + address + path); err == nil {
						_ = resp.Body.Close()
					}
				}
			}
		}()
	}
}

// bannerInTenSeconds is the banner as soon as it names some systems, split by "|", or else after ten seconds. It runs among
// the page's own timers, so a busy machine delays both alike, and may only make the banner blame cked.
const bannerInTenSeconds = `new Promise((resolve) => {
	const text = () => all("#failure")[0].innerText;
	const check = () => %q.split("|").every((system) => text().includes(system)) && resolve(text());
	new MutationObserver(check).observe(all("#failure")[0], {subtree: true, childList: true});
	check();
	setTimeout(() => resolve(text()), 10000);
})`

func TestTheDashboardSaysWithinTenSecondsWhatIsFrozenOrKilled(t *testing.T) {
	t.Parallel()
	cluster, err := testcluster.Start(t.Context(), testcluster.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	w := newWorldOn(t, cluster, "n1")
	// The first server embeds the etcd, which makes that a process to freeze. The second serves the page.
	etcd, address := spawnEmbedded(w, newDataDir(w)), freeAddress(w)
	server := spawn(w, "--dashboard", address)
	awaitPage(w, "http://"+address, "n1")
	crowd(w, address)
	b := testchromium.Open(t, testchromium.Start(t), "http://"+address)
	apiServer := cluster.APIServer().PID()

	// All the banner's lines count from the one signal.
	expect := func(signal syscall.Signal, pids map[string]int) {
		t.Helper()
		for _, pid := range pids {
			w.must(syscall.Kill(pid, signal))
		}
		systems, began := slices.Sorted(maps.Keys(pids)), time.Now()
		banner := b.Eval(fmt.Sprintf(bannerInTenSeconds, strings.Join(systems, "|")))
		t.Logf("%q (%s), %s later: %s", systems, signal, time.Since(began).Round(100*time.Millisecond), banner)
		if !regexp.MustCompile(`\d[sm] old`).MatchString(banner) {
			t.Errorf("%q (%s): after ten seconds the banner does not give the data's age: %q", systems, signal, banner)
		} else {
			b.Shows("#failure", systems...)
		}
		b.Shows("#fleet", "n1")
	}
	b.Counts("#failure:empty", 1)
	expect(syscall.SIGSTOP, map[string]int{"cked does not answer": server.Process.Pid})
	w.must(server.Process.Signal(syscall.SIGCONT))
	b.Counts("#failure:empty", 1)
	// These two are waited for together, and are told apart when they are killed.
	expect(syscall.SIGSTOP, map[string]int{"with Kubernetes": apiServer, "with etcd": etcd.Process.Pid})
	w.must(errors.Join(syscall.Kill(apiServer, syscall.SIGCONT), etcd.Process.Signal(syscall.SIGCONT)))
	b.Counts("#failure:empty", 1)
	expect(syscall.SIGKILL, map[string]int{"with Kubernetes": apiServer})
	expect(syscall.SIGKILL, map[string]int{"with etcd": etcd.Process.Pid})
	expect(syscall.SIGKILL, map[string]int{"cked does not answer": server.Process.Pid})
}

func TestAStandbysDashboardSaysThatTheLeaderIsFrozen(t *testing.T) {
	w := newWorld(t, "n1")
	leader, address := spawn(w, "--session-ttl", "20s"), freeAddress(w)
	awaitLeader(w)
	spawn(w, "--dashboard", address)
	awaitPage(w, "http://"+address, "n1")

	w.must(leader.Process.Signal(syscall.SIGSTOP))

	// Once the lease has ended, the standby leads and there is no such banner.
	awaitPage(w, "http://"+address+"/live", "lost contact with its leader", "s old", "has stopped renewing its lease")
	w.must(leader.Process.Signal(syscall.SIGCONT))
}

func TestTheRecordHasEveryMovedPodAndAHooksTrueTimeAndPlainOutput(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("web", 8, "100%")
	w.addNodes("n2")
	hook := w.script(`while [ ! -e "$0.open" ]; do sleep 0.05; done; printf '\033[32mticket closed\033[0m\n\033[0m\n'`)
	w.setCluster(hooks(hook, "", cked.PreDrain))
	w.serve()
	w.add("n1")
	w.eventually("the hook runs", func() error {
		if len(hook.calls()) == 0 {
			return errors.New("it has not been called")
		}
		return nil
	})
	running := time.Now()
	hook.open()

	line := w.awaitDone("n1", cked.Removed).Timeline
	step := line[slices.IndexFunc(line, func(e cked.Event) bool { return e.Point == cked.PreDrain })]
	if step.At.Before(running) || step.Message != "pre_drain/hook succeeded: ticket closed" {
		t.Errorf("the hook still ran at %s, and the timeline says at %s: %q", running, step.At, step.Message)
	}
	for _, format := range []string{"json", "table"} {
		history := w.ckecli("history", "-o", format)
		for _, event := range line {
			if err := contains(history, event.Pods...); err != nil {
				t.Errorf("history -o %s: %v", format, err)
			}
		}
	}
	w.expect(0, "decommission show n1", "Took:")
}

func TestTheDashboardShowsAFailingHookAndFindsTheWorkloadThatHoldsADrain(t *testing.T) {
	w := newWorld(t, "n1")
	w.protectedApp("ledger", 1, "0")
	w.addNodes("n2", "n3")
	w.setCluster(hooks(w.script(`[ "$CKED_NODE_NAME" = n1 ] || { echo 'run `+"`ceph -s`"+` first'; exit 1; }`), "max_concurrent: 2", cked.PreDrain))
	address := freeAddress(w)
	spawn(w, "--dashboard", address)
	awaitLeader(w)

	w.add("n1", "n2")

	awaitPage(w, "http://"+address, "draining, hook failed", "run `ceph -s` first")
	equal(w, "the hook is failing", w.awaitBlocker("n2", cked.ReasonHook).Failing, true)
	awaitPage(w, "http://"+address+"/?q=deployment+ledger", "Open n1", "Deployment "+w.Namespace+"/ledger", `class="copy"`)
}
