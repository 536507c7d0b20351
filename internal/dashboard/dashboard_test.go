package dashboard

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/contact"
	"github.com/cked/cked/internal/test/testcluster"
)

func TestItAnswersOnlyToItsOwnNames(t *testing.T) {
	s := newSite(t, 1)
	for host, allowed := range map[string]bool{
		"127.0.0.1:10181": true, "[::1]:10181": true, "192.0.2.1": true, "localhost:8000": true, "CKED.example.:443": true,
		"other.example": false, "localhost.other.example": false, "127.0.0.1.other.example:10181": false, "x.cked.example": false, ":10181": false,
	} {
		code, body := s.ask(http.MethodGet, host, "/")
		if (code == http.StatusOK) != allowed || strings.Contains(body, nodeName(0)) != allowed || !allowed && !strings.Contains(body, "--dashboard-host") {
			t.Errorf("as %s it answered %d: %.200s", host, code, body)
		}
	}
}

func TestTheBannerHidesTheSecretsOfAURL(t *testing.T) {
	s := newSite(t, 1)
	s.report.Store(&contact.Report{Kubernetes: contact.Status{Err: errors.New(`Get "https://s3cret@api.example/livez": EOF`)}})
	if _, body := s.ask(http.MethodGet, "", "/live"); strings.Contains(body, "s3cret") || !strings.Contains(body, "api.example") {
		t.Errorf("the banner is %s", body)
	}
}

func TestItIsReadOnly(t *testing.T) {
	s := newSite(t, 1)
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete} {
		if code, _ := s.ask(method, "", "/"); code != http.StatusMethodNotAllowed {
			t.Errorf("%s got %d", method, code)
		}
	}
}

func TestItSaysWhyItHasNothingToShow(t *testing.T) {
	s := newSite(t, 1)
	await := func(want int, words string) {
		t.Helper()
		testcluster.Eventually(t, words, func() error {
			if code, body := s.ask(http.MethodGet, "", "/"); code != want || !strings.Contains(body, words) {
				return fmt.Errorf("got %d:\n%s", code, body)
			}
			return nil
		})
	}
	nodes := s.nodes.Swap(nil)
	await(http.StatusServiceUnavailable, "still reading the cluster")
	s.nodes.Store(nodes)
	s.put("leader/1", "ops3")
	s.record(cked.Record{ID: 1, Operation: "mark-node"})
	await(http.StatusOK, "ops3")
	await(http.StatusOK, "mark-node")
	s.store.Close()
	await(http.StatusServiceUnavailable, "etcd at ")
}

func TestTheFeedRestsWhileNobodyLooksAndMissesNothing(t *testing.T) {
	s := newSite(t, 1)
	f := &feed{ctx: t.Context(), store: s.store}
	awaitRecords := func(want int) {
		t.Helper()
		testcluster.Eventually(t, "the records", func() error {
			read, err := f.read(nil)
			if err == nil && (len(read.records) != want || read.records[0].Status != cked.RecordCompleted) {
				return fmt.Errorf("there are %d, and the newest of %d is to be completed", len(read.records), want)
			}
			return err
		})
	}
	s.record(cked.Record{ID: 1, Status: cked.RecordCompleted})
	awaitRecords(1)
	s.record(cked.Record{ID: 2, Status: cked.RecordRunning})
	s.record(cked.Record{ID: 2, Status: cked.RecordCompleted})
	awaitRecords(2)

	f.idle.Reset(0)
	<-f.watch.ctx.Done()
	s.record(cked.Record{ID: 3, Status: cked.RecordCompleted})
	awaitRecords(3)
}
