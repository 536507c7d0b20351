package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/test/testcluster"
)

// marker stands for a secret. It is short, so that a message that cuts a value still holds it whole.
const marker = "s3cr3t"

// discreet fails the test if text holds the marker, or lacks one of the words.
func (w *world) discreet(what, text string, words ...string) {
	w.t.Helper()
	if leak := regexp.MustCompile(`(?i).{0,100}` + marker + `.{0,40}`).FindString(text); leak != "" {
		w.t.Errorf("%s shows a secret: %s", what, leak)
	}
	if err := contains(text, words...); err != nil {
		w.t.Errorf("%s: %v", what, err)
	}
}

// discreetly runs ckecli, which must end with this status and print the words but not the marker.
func discreetly(w *world, status int, command string, words ...string) {
	w.t.Helper()
	o := w.try(strings.Fields(command)...)
	w.discreet("ckecli "+command, o.stdout+o.stderr, words...)
	equal(w, "the status of ckecli "+command, o.status, status)
}

// withSecrets puts the marker into the user part and the query of a URL.
func withSecrets(url string) string {
	return strings.Replace(url, "//", "//"+marker+"-user:"+marker+"-password@", 1) + "?token=" + marker + "-token"
}

// tattler is an HTTP server that fails in one way after another, and repeats what it was sent.
type tattler struct {
	*httptest.Server
	way atomic.Value
}

func newTattler(t *testing.T) *tattler {
	s := &tattler{}
	s.way.Store("hang up")
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		switch s.way.Load() {
		case "hang up":
			panic(http.ErrAbortHandler)
		case "refuse":
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprintf(w, `{"status":"error","error":%q,"errors":[{"message":%[1]q}]}`, fmt.Sprintln("no entry for", user, password, r.URL.Query().Get("token"), r.URL))
		case "loop":
			http.Redirect(w, r, r.URL.String(), http.StatusTemporaryRedirect)
		case "mislead":
			w.Header().Set("Location", "/%zz?"+r.URL.RawQuery)
			w.WriteHeader(http.StatusTemporaryRedirect)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

// plantedSettings has the marker in every field that can hold a secret. <name> stands for a command.
const plantedSettings = `
options: {kube-api: {extra_args: ["--token=` + marker + `"], extra_env: {PASSWORD: ` + marker + `}}}
trusted_rest_mappings: [{kind: ` + marker + `}]
provider: {command: <provider>, interval: 1s}
reboot: {reboot_command: <reboot>, boot_check_command: <boot_check>}
procedures:
  kernel: {command: <procedure>, skip_if: <skip_if>, check: <verify>, check_timeout: 1s}
repair:
  repair_procedures:
  - machine_types: [bmc]
    repair_operations:
    - {operation: reset, repair_steps: [{repair_command: <repair>}], health_check_command: <health_check>, success_command: <success>}
decommission:
  max_concurrent: 100%
  max_unhealthy: 100%
  hooks:
    pre_drain: {command: <pre_drain>}
    post_drain: {command: <post_drain>}
    post_remove: {command: <post_remove>}
    on_cancel: {command: <on_cancel>}
    fence: {command: <fence>}
    pre_return: {command: <pre_return>, queues: [maintenance]}
    post_return: {command: <post_return>, queues: [maintenance]}
`

// plantCommands fills in plantedSettings with scripts that repeat their arguments until they are opened.
func plantCommands(w *world) (yml string, scripts map[string]script) {
	scripts = map[string]script{}
	yml = regexp.MustCompile(`<\w+>`).ReplaceAllStringFunc(plantedSettings, func(name string) string {
		name = strings.Trim(name, "<>")
		status := 1
		if strings.HasSuffix(name, "_check") {
			status = 0
		}
		scripts[name] = w.script(fmt.Sprintf(`[ -e "$0.open" ] && { echo true; exit; }; echo "%s balks: $2 ${3#*=} $*"; exit %d`, name, status))
		return fmt.Sprintf("[%s, -P, %s-1, --token=%[2]s-2]", scripts[name], marker)
	})
	return yml, scripts
}

// checkPlanted fails for each field under v that can hold a secret, by its type or its name, and lacks the marker.
func checkPlanted(w *world, path string, v reflect.Value) {
	_, hides := v.Interface().(fmt.GoStringer)
	named := regexp.MustCompile(`(?i)(command|url|token|password|secret)s?$`).MatchString(path)
	switch {
	case hides || named || v.Type() == reflect.TypeFor[json.RawMessage]():
		data, err := json.Marshal(v.Interface())
		if w.must(err); !strings.Contains(string(data), marker) {
			w.t.Errorf("%s can hold a secret; plant the marker in it, and make it fail", path)
		}
		if v.Type() != reflect.TypeFor[json.RawMessage]() {
			w.discreet("printing "+path, fmt.Sprintf("%v %[1]s %[1]q %#[1]v", v.Interface()))
		}
	case v.Kind() == reflect.Struct:
		for field := range v.Type().Fields() {
			if field.IsExported() {
				checkPlanted(w, path+"."+field.Name, v.FieldByIndex(field.Index))
			}
		}
	case v.Type() == reflect.TypeFor[[]cked.Receiver]() && v.Len() == 2:
		// No receiver can have both.
		both := cked.Receiver{URL: v.Index(0).Interface().(cked.Receiver).URL, Command: v.Index(1).Interface().(cked.Receiver).Command}
		checkPlanted(w, path+"[]", reflect.ValueOf(both))
	case v.Kind() == reflect.Pointer && !v.IsNil():
		checkPlanted(w, path, v.Elem())
	case v.Kind() == reflect.Slice && v.Len() > 0:
		checkPlanted(w, path+"[]", v.Index(0))
	case v.Kind() == reflect.Map && v.Len() > 0:
		for _, value := range v.Seq2() {
			checkPlanted(w, path+"[]", value)
		}
	case v.Kind() == reflect.Pointer || v.Kind() == reflect.Slice || v.Kind() == reflect.Map:
		checkPlanted(w, path+"[]", reflect.Zero(v.Type().Elem()))
	}
}

// watched is a server that logs all that it can, and serves its pages.
type watched struct {
	*world
	output          *transcript
	http, dashboard string
}

func (w *world) watch() watched {
	s := watched{world: w, http: freeAddress(w), dashboard: freeAddress(w)}
	flags := []string{"--config", w.configFile, "--kubeconfig", w.Kubeconfig, "--http", s.http, "--dashboard", s.dashboard}
	cmd := w.command("cked", append(flags, "--loglevel=debug", "--logformat=json", "--interval=500ms")...)
	s.output = &transcript{}
	cmd.Stderr = s.output
	w.start(cmd)
	awaitLeader(w)
	return s
}

// surfaces waits for a failure to be logged, and then looks for the marker.
func (s watched) surfaces(words ...string) {
	s.t.Helper()
	s.awaitOutput(s.output, words...)
	s.search()
}

// search looks for the marker in all that cked shows, or stores for showing.
func (s watched) search() {
	s.t.Helper()
	s.discreet("the log", s.output.String())
	for _, command := range []string{"status", "history", "decommission list", "decommission show n1", "reboot-queue list", "repair-queue list",
		"maintenance list", "maintenance show n1"} {
		for _, format := range []string{"table", "json"} {
			o := s.try(append(strings.Fields(command), "-o", format)...)
			s.discreet("ckecli "+command, o.stdout+o.stderr)
		}
	}
	for _, url := range []string{s.http + "/metrics", s.http + "/health", s.dashboard, s.dashboard + "/?node=n1"} {
		resp, err := http.Get("http://" + url)
		s.must(err)
		page, err := io.ReadAll(resp.Body)
		s.must(err)
		s.must(resp.Body.Close())
		s.discreet(url, string(page))
	}
	events, err := s.Client.CoreV1().Events("").List(s.ctx, metav1.ListOptions{})
	s.must(err)
	nodes, err := s.Client.CoreV1().Nodes().List(s.ctx, metav1.ListOptions{})
	s.must(err)
	s.discreet("an Event or a Node", fmt.Sprint(events, nodes))
	stored, err := s.etcd.Client.Get(s.ctx, "/cked/", clientv3.WithPrefix())
	s.must(err)
	settings := regexp.MustCompile(`/(cluster|policy|url|template.*)$`)
	for _, kv := range stored.Kvs {
		if !settings.Match(kv.Key) {
			s.discreet(string(kv.Key), string(kv.Value))
		}
	}
}

func TestNoSecretIsShown(t *testing.T) {
	t.Parallel()
	t.Run("hooks", secretsOfHooks)
	t.Run("reboots and repairs", secretsOfRebootsAndRepairs)
	t.Run("procedures", secretsOfProcedures)
	t.Run("outside systems", secretsOfOutsideSystems)
	t.Run("bad input", secretsInBadInput)
}

func secretsOfHooks(t *testing.T) {
	w := newDeadWorld(t)
	yml, scripts := plantCommands(w)
	w.setCluster(yml)
	s := w.watch()
	s.surfaces("provider balks")

	w.add("n2")
	w.awaitBlocker("n2", cked.ReasonHook, "pre_drain balks")
	s.search()
	w.ckecli("decommission", "cancel", "n2")
	s.surfaces("on_cancel balks")
	scripts["on_cancel"].open()
	scripts["pre_drain"].open()
	w.add("n1")
	for _, point := range []string{"fence", "post_drain", "post_remove"} {
		w.awaitBlocker("n1", cked.ReasonHook, point+" balks")
		s.surfaces(point + " balks")
		scripts[point].open()
	}

	// An earlier release stored a command that was written as one string.
	put(w, "policy", `{"provider":{"command":["tool -P `+marker+`"]},"decommission":{"hooks":{"pre_drain":{"command":["/no/tool -P `+marker+`"]}}}}`)
	w.add("n3")
	w.awaitBlocker("n3", cked.ReasonHook, "/no/tool", "no such file")
	s.surfaces("executable file not found")
	w.expect(0, "cluster get", "/no/tool -P "+marker)
	discreetly(w, 2, "cluster diff "+w.file("cluster.yml", yml), "~ setting provider.command")
}

func secretsOfRebootsAndRepairs(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	yml, scripts := plantCommands(w)
	w.setCluster(yml)
	s := w.watch()

	for _, name := range []string{"repair", "health_check", "success"} {
		w.ckecli("repair-queue", "add", "reset", "bmc", "n2")
		awaitItems(w, cked.Repairs, "failed")
		s.surfaces(name + " balks")
		scripts[name].open()
		w.ckecli("repair-queue", "delete-finished")
		awaitItems(w, cked.Repairs)
	}
	w.reboot("n1")
	s.surfaces("reboot balks")
	w.must(w.Reboot(w.ctx, "n1"))
	s.surfaces("boot_check balks")
}

func secretsOfOutsideSystems(t *testing.T) {
	w, outside := newWorld(t, "n1", "n2"), newTattler(t)
	for _, name := range numbered("cp", 3) {
		w.must(w.AddNodes(w.ctx, testcluster.Machine{Name: name, Labels: map[string]string{cked.ControlPlaneLabel: ""}}))
	}
	configure(w, fmt.Sprintf("cluster-etcd: {endpoints: [%q], timeout: 1s, username: %s, password: %[2]s}", freeAddress(w), marker))
	s := w.watch()
	w.add("cp1")
	w.awaitBlocker("cp1", cked.ReasonQuorum, "cluster-etcd")
	s.search()

	yml, _ := plantCommands(w)
	yml += fmt.Sprintf("  alerts: {url: %q}\n", withSecrets(outside.URL))
	yml += fmt.Sprintf("notify: [{url: %q}, {command: [%s, --token=%s]}]\n", withSecrets(outside.URL+"/"+marker), w.script(`echo "notify balks: $*"; exit 1`), marker)
	planted, err := clusterfile.Parse("planted", []byte(yml))
	w.must(err)
	checkPlanted(w, "Cluster", reflect.ValueOf(planted))
	discreetly(w, 0, "cluster set --yes "+w.file("cluster.yml", yml), "+ setting decommission.alerts.url", outside.URL)
	rotated := w.file("cluster.yml", strings.ReplaceAll(yml, marker, marker+"-new"))
	for _, format := range []string{"table", "json"} {
		discreetly(w, 2, "cluster diff -o "+format+" "+rotated, "~ setting decommission.alerts.url", "~ setting decommission.hooks.fence.command",
			"~ setting options.kube-api.extra_env.PASSWORD", "~ setting repair.repair_procedures[0].repair_operations[0].success_command")
	}
	discreetly(w, 2, "cluster diff "+w.file("cluster.yml", "name: bare"), "- setting reboot.reboot_command")
	discreetly(w, 0, "cluster set --yes "+rotated, "~ setting notify[0].url")
	w.add("n1")
	w.awaitBlocker("n1", cked.ReasonAlert, "EOF")
	s.surfaces("notify[0]", "notify balks")
	plan := w.try("plan", "n2")
	w.discreet("the plan", plan.stdout+plan.stderr)

	discreetly(w, 0, "sabakan set-url "+withSecrets(outside.URL))
	discreetly(w, 0, "sabakan set-template "+w.file("template.yml", template+yml))
	for way, words := range map[string]string{"hang up": "EOF", "refuse": "no entry for", "loop": "redirects", "mislead": "Location"} {
		outside.way.Store(way)
		w.eventually("sabakan's failure", func() error { return contains(w.try("status").stdout, "sabakan", words) })
		s.search()
	}
	outside.way.Store("refuse")
	w.awaitBlocker("n1", cked.ReasonAlert, "403")
	s.search()

	for _, command := range []string{"cluster get", "sabakan get-url", "sabakan get-url -o json", "sabakan get-template", "state export"} {
		w.expect(0, command, "-password@", "?token="+marker)
	}
}

func secretsInBadInput(t *testing.T) {
	w := newWorld(t, "n1")
	plant := strings.NewReplacer("SECRET", marker).Replace
	for yml, words := range map[string]string{
		`provider: {command: ["tool -P SECRET"]}`:                       "provider.command: the program and its arguments are one string",
		`reboot: {reboot_command: ["/bin/tool SECRET", more]}`:          "one string",
		`decommission: {hooks: {fence: {command: ["A=SECRET tool"]}}}`:  "one string",
		`provider: {command: tool -P SECRET}`:                           "expected a list",
		`provider: {command: tool, -P, SECRET}`:                         "unknown key",
		`provider: {command: [tool, -P, !SECRET ]}`:                     "as a tag",
		`provider: {command: [tool, -P, *SECRET]}`:                      "names no anchor",
		`provider: {command: [tool, {SECRET: a}]}`:                      "expected a single value",
		`provider: {command: [tool, "SECRET]}`:                          "not valid YAML",
		`decommission: {hooks: {fence: tool, -P, SECRET}}`:              "expected keys with values",
		`decommission: {alerts: {url: "ftp://SECRET@host"}}`:            "not an HTTP URL",
		`decommission: {alerts: {url: "http://host/", token=SECRET}}`:   "unknown key",
		`decommission: {alerts: {"url http://a:SECRET@host": ignored}}`: "unknown key",
		`notify: [{url: "chat.example/SECRET"}]`:                        "not an HTTP URL",
		`notify: [{url_file: "https://chat.example/SECRET"}]`:           "not an absolute path",
		`notify: [{url: "http://a/SECRET", command: [b]}]`:              "exactly one of",
		`notify: [{url: "http://a/SECRET", events: [stuck]}]`:           "needs-action, failed or done",
		`notify: ["https://chat.example/SECRET"]`:                       "expected keys with values",
		`notify: https://chat.example/SECRET`:                           "expected a list",
		`options: {password: !SECRET }`:                                 "as a tag",
	} {
		discreetly(w, 1, "cluster set --yes "+w.file("cluster.yml", plant(yml)), "cluster.yml:1", words)
		discreetly(w, 1, "sabakan set-template "+w.file("template.yml", template+plant(yml)), "template.yml:2", words)
	}
	discreetly(w, 1, plant("sabakan set-url http://a:SECRET%@host"), "not an HTTP URL")

	for _, c := range []struct{ key, value, get string }{
		{"policy", `{"provider":{"command":"tool -P SECRET"}}`, "cluster get"},
		{"policy", `{"provider":{"command":["tool","SECRET`, "cluster get"},
		{"sabakan/url", "http://a:SECRET%@host", "sabakan get-url"},
	} {
		backup := fmt.Sprintf(`{"kind":"cked-state","values":{%q:%q}}`, c.key, plant(c.value))
		discreetly(w, 1, "state import "+w.file("state.json", backup), "nothing was imported", c.key)
		discreetly(w, 1, "state import "+w.file("state.json", backup[:len(backup)-3]), "not a whole file")
		put(w, c.key, plant(c.value))
		discreetly(w, 1, c.get, "is invalid")
	}

	// An earlier release has left secrets in the history.
	put(w, "records/0000000000000001", plant(`{"id":"1","command":{"name":"run-hook","target":"tool -P SECRET"},"error":"tool -P SECRET: exec: \"tool -P SECRET\": not found"}`))
	put(w, "records/0000000000000002", plant(`{"id":"2","error":"Post \"http://SECRET@boot/graphql?token=SECRET\": EOF"}`))
	discreetly(w, 0, "history", "not found", "http://boot/graphql")

	closed := freeAddress(w)
	admin, err := os.ReadFile(w.Kubeconfig)
	w.must(err)
	for server, words := range map[string]string{
		withSecrets("https://" + closed): "cannot reach the API server at https://" + closed,
		plant("https://a:SECRET%@host"):  "cannot use the kubeconfig",
	} {
		kubeconfig := w.file("kubeconfig", strings.ReplaceAll(string(admin), w.Config.Host, server))
		discreetly(w, 1, "plan n1 --kubeconfig "+kubeconfig, words)
	}

	for yml, words := range map[string]string{
		"SECRET":            "key: value",
		"endpoints: SECRET": "list of URLs",
		"endpoints: ['https://a:SECRET@host:2379']":                                 "endpoints[0]",
		"endpoints: ['unix://SECRET@/etcd.sock']":                                   "endpoints[0]",
		"cluster-etcd: {endpoints: ['http://host:2379?a=SECRET']}":                  "cluster-etcd: endpoints[0]",
		"cluster-etcd: SECRET":                                                      "key: value",
		"timeout: SECRET":                                                           "such as 5s",
		"password: !!int SECRET":                                                    "key: value",
		"password: *SECRET":                                                         "names no anchor",
		"{password: a,SECRET}":                                                      "unknown key",
		"{endpoints: [CLOSED], tls-key-file: SECRET}":                               "tls-key-file",
		"{endpoints: [CLOSED], tls-cert: SECRET, tls-key: SECRET}":                  "no pair",
		"{endpoints: [CLOSED], tls-ca: SECRET}":                                     "no certificate",
		"{endpoints: [CLOSED], timeout: 100ms, username: SECRET, password: SECRET}": closed,
	} {
		w.configFile = w.file("config.yml", strings.ReplaceAll(plant(yml), "CLOSED", fmt.Sprintf("%q", closed)))
		discreetly(w, 1, "status", words)
	}
}
