package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/server"
)

// tokenGate stands before the API server, and lets in one bearer token.
type tokenGate struct {
	*httptest.Server
	w     *world
	token atomic.Value
}

func newTokenGate(w *world, token string) *tokenGate {
	transport, err := rest.TransportFor(w.Config)
	w.must(err)
	target, err := url.Parse(w.Config.Host)
	w.must(err)
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1,
		ErrorHandler: func(rw http.ResponseWriter, _ *http.Request, _ error) { rw.WriteHeader(http.StatusBadGateway) },
	}
	g := &tokenGate{w: w}
	g.token.Store(token)
	g.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != fmt.Sprint("Bearer ", g.token.Load()) {
			http.Error(rw, "Unauthorized", http.StatusUnauthorized)
			return
		}
		r.Header.Del("Authorization")
		proxy.ServeHTTP(rw, r)
	}))
	g.EnableHTTP2 = true
	g.StartTLS()
	w.t.Cleanup(g.Close)
	w.kubeconfig = filepath.Join(w.t.TempDir(), "kubeconfig")
	return g
}

// admit revokes the token, ends its watches, and lets in another.
func (g *tokenGate) admit(token string) {
	g.token.Store(token)
	g.CloseClientConnections()
}

// logInWith writes the servers' kubeconfig.
func (g *tokenGate) logInWith(user *clientcmdapi.AuthInfo) {
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.Certificate().Raw})
	g.w.must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"gate": {Server: g.URL, CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"gate": user},
		Contexts:       map[string]*clientcmdapi.Context{"gate": {Cluster: "gate", AuthInfo: "gate"}},
		CurrentContext: "gate",
	}, g.w.kubeconfig))
}

func idToken(subject string, expires time.Time) string {
	return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"sub":%q,"exp":%d}`, subject, expires.Unix())) + ".c2ln"
}

func oidcUser(issuer, idToken string) *clientcmdapi.AuthInfo {
	return &clientcmdapi.AuthInfo{AuthProvider: &clientcmdapi.AuthProviderConfig{Name: "oidc", Config: map[string]string{
		"idp-issuer-url": issuer, "client-id": "cked", "id-token": idToken, "refresh-token": "refresh",
	}}}
}

func TestCredentialsThatAreRenewedInTheKubeconfigAreReadAgain(t *testing.T) {
	for name, user := range map[string]func(token string) *clientcmdapi.AuthInfo{
		"token": func(token string) *clientcmdapi.AuthInfo { return &clientcmdapi.AuthInfo{Token: token} },
		"oidc":  func(token string) *clientcmdapi.AuthInfo { return oidcUser("http://127.0.0.1:1", token) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "n1", "n2")
			tomorrow := time.Now().Add(24 * time.Hour)
			first, second := idToken("first", tomorrow), idToken("second", tomorrow)
			gate := newTokenGate(w, first)
			gate.logInWith(user(first))
			w.serve()
			awaitPhase(w, "completed", `"notices": []`)

			gate.admit(second)
			awaitPhase(w, "completed", string(state.CutOff), "401 Unauthorized")
			w.add("n1")
			w.eventually("the entry needs action", func() error {
				return contains(w.try("decommission", "list", "-o", "json").stdout, `"needs_action": true`, "kubeconfig")
			})
			awaitHealth(w, http.StatusInternalServerError, "Kubernetes")

			gate.logInWith(user(second))
			w.awaitDone("n1", cked.Removed)
			awaitPhase(w, "completed", `"notices": []`)
		})
	}
}

func TestAnOIDCTokenIsRefreshedAndKept(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	fresh := idToken("fresh", time.Now().Add(time.Hour))
	issuer := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(rw).Encode(map[string]string{"token_endpoint": "http://" + r.Host + "/token", "access_token": "unused", "id_token": fresh})
	}))
	defer issuer.Close()
	newTokenGate(w, fresh).logInWith(oidcUser(issuer.URL, idToken("expired", time.Now().Add(-time.Hour))))

	w.serve()
	w.add("n1")

	w.awaitDone("n1", cked.Removed)
	kubeconfig, err := os.ReadFile(w.kubeconfig)
	w.must(err)
	w.must(contains(string(kubeconfig), fresh))
}

func TestASlowLoginDoesNotCountAgainstTheAPIServer(t *testing.T) {
	w := newWorld(t)
	plugin := w.file("login", `#!/bin/sh
sleep 9
echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"slow"}}'
`)
	newTokenGate(w, "slow").logInWith(&clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "sh", Args: []string{plugin}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}})

	w.startAtTheFirstTry()
}

func TestOneUnavailableAnswerToEachRequestDoesNotStopAStart(t *testing.T) {
	w := newWorld(t, "n1")
	var seen sync.Map
	intercept(w, func(rw http.ResponseWriter, r *http.Request) bool {
		_, again := seen.LoadOrStore(fmt.Sprint(r.Method, r.URL.Path, r.URL.Query().Has("watch")), true)
		if !again {
			http.Error(rw, "no healthy upstream", http.StatusServiceUnavailable)
		}
		return !again
	})

	w.startAtTheFirstTry()
}

// startAtTheFirstTry runs a server until it leads. Unlike serve, it does not start it again.
func (w *world) startAtTheFirstTry() {
	w.t.Helper()
	ctx, stop := context.WithCancel(w.ctx)
	defer stop()
	done := make(chan error, 1)
	go func() {
		done <- server.Run(ctx, server.Config{ConfigFile: w.configFile, Kubeconfig: w.kubeconfig, Logger: slog.New(slog.NewTextHandler(&w.log, nil))})
	}()
	w.eventually("the server leads or ends", func() error {
		if len(done) > 0 {
			return nil
		}
		return contains(w.log.String(), "msg=leading")
	})
	stop()
	w.must(<-done)
}
