package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cked/cked/internal/contact"
)

func TestACrowdSharesOnePage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, renders := newPageCache(), 0
		for round := 1; round <= 2; round++ {
			var crowd sync.WaitGroup
			for range 100 {
				crowd.Go(func() {
					_, _ = cache.get(t.Context(), query{}, func() (*response, error) {
						renders++
						time.Sleep(time.Second)
						return &response{}, nil
					})
				})
			}
			crowd.Wait()
			time.Sleep(2 * shareFor)
			if renders != round || cache.find(query{}) != nil {
				t.Fatalf("after round %d, %d pages have been made, and %v is kept", round, renders, cache.find(query{}))
			}
		}
	})
}

// slowViewer reads nothing until it is gone.
type slowViewer struct {
	*httptest.ResponseRecorder
	writing, gone chan struct{}
}

func (v slowViewer) Write([]byte) (int, error) {
	close(v.writing)
	<-v.gone
	return 0, errors.New("it has gone")
}

func TestASlowViewerHoldsUpNoOther(t *testing.T) {
	s := newSite(t, 1)
	slow := slowViewer{httptest.NewRecorder(), make(chan struct{}), make(chan struct{})}
	defer close(slow.gone)
	go s.Config.Handler.ServeHTTP(slow, httptest.NewRequest(http.MethodGet, "http://localhost/", nil))
	<-slow.writing

	s.report.Store(&contact.Report{Kubernetes: contact.Status{Err: errors.New("connection refused")}})
	for _, path := range []string{"/?q=node", "/live"} {
		if code, body := s.ask(http.MethodGet, "", path); code != http.StatusOK || !strings.Contains(body, "lost contact with Kubernetes") {
			t.Errorf("%s got %d: %s", path, code, body)
		}
	}
}

func TestAViewerWhoLeavesGivesOthersNoFalseBanner(t *testing.T) {
	s := newSite(t, 1)
	gone, leave := context.WithCancel(t.Context())
	leave()
	// Whether such a request still makes its page is left to chance.
	for i := range 20 {
		path := fmt.Sprint("/?q=", i)
		s.Config.Handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(gone, http.MethodGet, "http://localhost"+path, nil))
		if _, body := s.ask(http.MethodGet, "", path); strings.Contains(body, "lost contact") {
			t.Fatalf("%s has a banner: %.600s", path, body)
		}
	}
}
