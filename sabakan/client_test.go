package sabakan

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
	"github.com/cked/cked/internal/model/inventory"
	"github.com/cked/cked/internal/test/testcluster/testsabakan"
)

func serve(t *testing.T, machines ...testsabakan.Machine) (*testsabakan.Server, Client) {
	server := testsabakan.New(t, machines...)
	return server, Client{URL: cked.URL(server.URL + "/graphql")}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

const wholeRecord = `{"spec": {"serial": "A", "labels": null, "rack": 0, "indexInRack": 4, "role": "cs", "ipv4": ["10.0.0.4", "10.0.1.4"],
	"registerDate": "2024-07-09T19:11:12.5+09:00", "retireDate": "2129-03-01T00:00:00Z", "bmc": {"bmcType": "iDRAC-9"}},
	"status": {"state": "UPDATING", "timestamp": "2025-01-01T00:00:00Z", "duration": 1.5}}`

func listOf(records ...string) string {
	return `{"data": {"searchMachines": [` + strings.Join(records, ",") + `]}}`
}

func TestSearchReadsARecord(t *testing.T) {
	server, client := serve(t)
	server.Break(testsabakan.Reply(200, listOf(wholeRecord)))
	got, err := client.Search(t.Context(), inventory.Variables{})
	want := []inventory.Machine{{
		Serial: "A", Address: "10.0.0.4", Role: "cs", IndexInRack: 4, Labels: map[string]string{}, BMCType: "iDRAC-9",
		RegisterAt: testsabakan.RegisterDate.Add(time.Second / 2), RetireAt: testsabakan.RetireDate, State: inventory.Updating, InState: 1500 * time.Millisecond,
	}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, machines (-want +got):\n%s", err, diff)
	}
}

func TestVariablesSelectMachines(t *testing.T) {
	_, client := serve(t,
		testsabakan.Machine{Serial: "a", IPv4: []string{"10.0.0.1"}, Role: "boot", State: "UNHEALTHY"},
		testsabakan.Machine{Serial: "b", IPv4: []string{"10.0.0.2"}, Rack: 1, Labels: map[string]string{"dc": "east"}},
		testsabakan.Machine{Serial: "c", IPv4: []string{"10.0.0.3"}, Rack: 2, State: "UNREACHABLE"},
		testsabakan.Machine{Serial: "d", IPv4: []string{"10.0.0.4"}, Rack: 2, State: "RETIRED"},
		testsabakan.Machine{Serial: "no address"},
	)
	search := func(v inventory.Variables) (serials string) {
		machines, err := client.Search(t.Context(), v)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range machines {
			serials += m.Serial
		}
		return serials
	}
	if cluster, repairs := search(inventory.DefaultVariables()), search(inventory.DefaultRepairVariables()); cluster != "bcd" || repairs != "c" {
		t.Errorf("the defaults select %q for the cluster and %q for repair", cluster, repairs)
	}
	for text, want := range map[string]string{
		`{}`: "abcd",
		`{"having": {"labels": [{"name": "dc", "value": "east"}]}}`:        "b",
		`{"having": {"racks": [2]}, "notHaving": {"states": ["retired"]}}`: "c",
		`{"having": {"roles": ["gpu"]}, "notHaving": null}`:                "",
		`{"notHaving": {"minDaysBeforeRetire": 0}}`:                        "",
	} {
		v, err := inventory.ParseVariables([]byte(text))
		if got := search(v); err != nil || got != want {
			t.Errorf("%s selects %q, want %q; error %v", text, got, want, err)
		}
	}
}

func TestBadVariablesAreRefused(t *testing.T) {
	for text, words := range map[string]string{
		``:                                  "no variables",
		`null`:                              "no variables",
		`{"having": {"role": ["cs"]}}`:      `unknown field "role"`,
		`{"having": {"states": ["GONE"]}}`:  `"GONE" is not a machine state`,
		`{"having": {"states": [null]}}`:    "null in it",
		`{"having": {}, "having": {}}`:      "repeated",
		`{"having": {"roles": [" boot"]}}`:  "has a space",
		"{\n'having'":                       "line 2",
		`{"having": {"labels": [{}]}}`:      "no name",
		`{"having": {"racks": ["1"]}}`:      "racks",
		`{"having": {}} {"notHaving": {}}`:  "more follows",
		`{"notHaving": {"roles": ["boot"]}`: "unexpected EOF",
	} {
		_, err := inventory.ParseVariables([]byte(text))
		wantError(t, err, words)
	}
}

func TestAnyReplyButAWholeListIsAnError(t *testing.T) {
	changed := func(old, replacement string) string { return listOf(strings.Replace(wholeRecord, old, replacement, 1)) }
	server, client := serve(t)
	for _, c := range []struct {
		status      int
		body, words string
	}{
		{200, ``, "malformed"},
		{200, `<html>`, "malformed"},
		{200, listOf(wholeRecord)[:200], "malformed"},
		{200, `{}`, "no list"},
		{200, `{"data": {"searchMachines": null}}`, "no list"},
		{200, `{"errors": [{"message": "etcd is down"}], "data": null}`, "etcd is down"},
		{200, `{"errors": [{"message": "half done"}], ` + listOf(wholeRecord)[1:], "half done"},
		{422, `{"errors": [{"message": "no such state", "path": ["variable", "having", "states", 0]}]}`, "variable.having.states.0: no such state"},
		{500, listOf(wholeRecord), "500 Internal Server Error"},
		{200, listOf(wholeRecord, `null`), "machine 2"},
		{200, listOf(wholeRecord, wholeRecord), "twice"},
		{200, changed(`"rack": 0,`, ``), "lacks"},
		{200, changed(`"UPDATING"`, `null`), "lacks"},
		{200, changed(`"UPDATING"`, `"MELTING"`), "not a machine state"},
		{200, changed(`10.0.0.4`, `10.0.0`), "IPv4"},
		{200, listOf(wholeRecord) + strings.Repeat(" ", int(bounded.Reply.Bytes())), "larger than"},
	} {
		server.Break(testsabakan.Reply(c.status, c.body))
		_, err := client.Search(t.Context(), inventory.Variables{})
		wantError(t, err, c.words)
	}
}

func TestACallEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server, client := serve(t)
	server.Break(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write([]byte(`{"data": `))
		w.(http.Flusher).Flush()
		cancel()
		<-r.Context().Done()
	})
	if _, err := client.Search(ctx, inventory.Variables{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got the error %v", err)
	}
}

func TestHTTPSIsVerifiedAndNoErrorShowsThePassword(t *testing.T) {
	server := httptest.NewTLSServer(testsabakan.Reply(200, listOf(wholeRecord)))
	defer server.Close()
	_, err := Client{URL: cked.URL(strings.Replace(server.URL, "//", "//ana:hunter2@", 1))}.Search(t.Context(), inventory.Variables{})
	if wantError(t, err, "certificate"); err != nil && strings.Contains(err.Error(), "hunter2") {
		t.Error(err)
	}
}

func TestSetStateFollowsSabakansRules(t *testing.T) {
	server, client := serve(t, testsabakan.Machine{Serial: "a", HasKeys: true})
	set := func(state inventory.State) error { return client.SetState(t.Context(), "a", state) }
	wantError(t, set(inventory.Retired), "from [ healthy ] to [ retired ] is forbidden")
	if err := errors.Join(set(inventory.Retiring), set(inventory.Retiring)); err != nil {
		t.Fatal(err)
	}
	wantError(t, set(inventory.Retired), "encryption keys")
	server.Edit(func(m *testsabakan.Machine) { m.HasKeys = false }, "a")
	if err := set(inventory.Retired); err != nil || server.Get("a").State != "RETIRED" {
		t.Errorf("it is %s, with the error %v", server.Get("a").State, err)
	}
	wantError(t, set(inventory.Healthy), "forbidden")
	if server.Delete("a"); !errors.Is(set(inventory.Retiring), ErrNotFound) {
		t.Errorf("an unknown serial gives %v", set(inventory.Retiring))
	}
	server.Break(testsabakan.Reply(200, `{"data": null}`))
	wantError(t, set(inventory.Retiring), "answered with the state")
}

func TestParseURL(t *testing.T) {
	for text, want := range map[string]string{
		"http://10.0.0.1:10080":     "http://10.0.0.1:10080/graphql",
		"https://boot/":             "https://boot/graphql",
		"https://boot/dc1/graphql/": "https://boot/dc1/graphql",
		"http://boot/graphql\n":     "http://boot/graphql",
		"boot:10080":                "",
		"ftp://boot":                "",
		"http://":                   "",
	} {
		if got, err := ParseURL(text); string(got) != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q and %v, want %q", text, got, err, want)
		}
	}
}
