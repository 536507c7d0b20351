package clusterfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
)

// failer is what testing.T, testing.B and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func readFile(t failer, path string) string {
	t.Helper()
	data, _, err := Read(path, nil, bounded.Document)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return string(data)
}

func mustParse(t failer, text string) *cked.Cluster {
	t.Helper()
	c, err := Parse("f", []byte(text))
	if err != nil {
		t.Fatalf("%v\nin:\n%.2000s", err, text)
	}
	return c
}

func wantSame(t failer, got, want *cked.Cluster) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(cked.Share{})); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

// wantError checks that err has as many lines as want, each starting with want's.
func wantError(t *testing.T, input string, err error, want string) {
	t.Helper()
	got, wanted := strings.Split(fmt.Sprint(err), "\n"), strings.Split(want, "\n")
	ok := len(got) == len(wanted)
	for i := 0; ok && i < len(got); i++ {
		ok = strings.HasPrefix(got[i], wanted[i])
	}
	if !ok {
		t.Errorf("for:\n%.500s\ngot:\n%v\nwant:\n%s", input, err, want)
	}
}

func TestFormsThatPeopleWriteGiveTheSameCluster(t *testing.T) {
	for _, c := range []struct{ name, written, clean string }{
		{"markers and comments", "# c\n---\nname: a # c\n...\n---\n", "name: a"},
		{"JSON", "{\n\t\"name\": \"\\ud83d\\ude00\\/\",\n\t\"provider\": null\n}", "name: 😀/"},
		{"no value means the default", "name: a\ndecommission:\n  settle:\n  drain: ~\n  windows: []\n  hooks: {}", "name: a"},
		{
			"unquoted values",
			"nodes: [{hostname: 007, labels: {rack: 7, ssd: yes, v: 1.10, 1: 0x1f, day: 2026-01-05, none: }}]",
			`nodes: [{hostname: "007", labels: {rack: "7", ssd: "yes", v: "1.10", "1": "0x1f", day: "2026-01-05", none: ""}}]`,
		},
		{
			"letter case",
			"nodes: [{hostname: DB-1., control_plane: Yes, taints: [{key: k, effect: noschedule}]}]\ndecommission: {unlisted: Remove}",
			"nodes: [{hostname: db-1, control_plane: true, taints: [k:NoSchedule]}]\ndecommission: {unlisted: remove}",
		},
		{
			"addresses",
			`nodes: [{address: "[2001:DB8:0::1]"}, {address: "::ffff:192.0.2.1"}, {address: DB.Example.com}]`,
			`nodes: [{address: "2001:db8::1"}, {address: 192.0.2.1}, {address: db.example.com}]`,
		},
		{
			"anchors",
			"nodes:\n- &a {hostname: a, labels: &l {p: 1, q: 1}}\n- {hostname: b, <<: *a}\n- {hostname: c, labels: {<<: [{p: 2}, *l]}}",
			"nodes:\n- {hostname: a, labels: {p: 1, q: 1}}\n- {hostname: b, labels: {p: 1, q: 1}}\n- {hostname: c, labels: {p: 2, q: 1}}",
		},
		{
			"taints",
			"nodes: [{hostname: a, taints: 'k=:NoSchedule; old-'}]",
			"nodes: [{hostname: a, taints: [{key: k, effect: NoSchedule, timeAdded: x}, {key: old, remove: true}]}]",
		},
		{
			"daemon kinds",
			"decommission: {drain: {daemon_kinds: [DaemonSet.apps.kruise.io]}}",
			"decommission: {drain: {daemon_kinds: [{group: apps.kruise.io, kind: DaemonSet}]}}",
		},
		{
			"options as CKE reads them",
			"options: {etcd: {extra_env: {A: 1.10, B: no}, on: yes, mode: 0x10}}",
			`{"options": {"etcd": {"mode": 16, "on": true, "extra_env": {"A": "1.10", "B": "no"}}}}`,
		},
		{
			"the other spelling",
			strings.Replace(readFile(t, "testdata/full.yml"), "success_command_timeout", "success_command_timeout_seconds", 1),
			readFile(t, "testdata/full.yml"),
		},
	} {
		t.Run(c.name, func(t *testing.T) { wantSame(t, mustParse(t, c.written), mustParse(t, c.clean)) })
	}
}

func TestSettingsLeftOutKeepTheirDefaults(t *testing.T) {
	want := cked.DefaultCluster()
	want.Decommission.MaxConcurrent = cked.Count(2)
	want.Decommission.Drain.Surge = true
	wantSame(t, mustParse(t, "decommission: {max_concurrent: 2, drain: {surge: true}}"), want)
}

func TestEncodingsAndLineEndsDoNotMatter(t *testing.T) {
	clean := readFile(t, "testdata/full.yml") + "# 大阪\n"
	for _, e := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		for _, text := range []string{strings.ReplaceAll(clean, "\n", "\r"), "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")} {
			data, err := e.NewEncoder().String(text)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := Text([]byte(data)); err != nil || string(got) != clean {
				t.Errorf("%v: got %.40q, %v", e, got, err)
			}
			wantSame(t, mustParse(t, data), mustParse(t, clean))
		}
	}
}

func TestBadFilesAreRefusedWithPlaceAndRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"":                         "f: the file is empty",
		"# nothing\n---\n":         "f: the file is empty",
		"{}":                       "f: the file is empty",
		"name: a\n---\nname: b":    "f:3: a second YAML document",
		"db-1":                     "f:1: expected keys with values",
		"name: a\nnodes: []":       "f:2: nodes: the list is empty",
		"name: a\nnodes:\n":        "f:2: nodes: the list is empty",
		`{"nodes": null}`:          "f:1: nodes: the list is empty",
		"nodes: {hostname: a}":     "f:1: nodes: expected a list",
		"nodes:\n- hostname: a\n-": "f:3: nodes[1]: the item is empty",
		"nodes:\n- user: core":     "f:2: nodes[0]: the node cannot be found",
		"nodes:\n- addrss: a":      "f:2: nodes[0].addrss: unknown key; did you mean address?",
		"labels: {}":               "f:1: labels: unknown key; check its indentation",
		"nodes: [{hostname: a, taints: [a=b: NoSchedule]}]": "f:1: nodes[0].taints[0]: YAML reads this as a key",
		"name: a\nname: b":              `f:2: the key "name" is repeated from line 1`,
		"{\"name\":1,\n\"name\":2}":     `f:2: the key "name" is repeated from line 1`,
		"nodes:\n\t- hostname: a":       "f:2: the line is indented with a tab",
		"name:\u00a0a\nnodes: []":       "f:1: the line has a no-break space",
		"```yaml\nname: a\n```":         "f:1: the line is a Markdown fence",
		"name: a\nnodes: *all":          `f:2: a value that starts with "*"`,
		"name: 'a":                      "f:1: not valid YAML",
		"name: a\n# caf\xe9":            "f: line 2 is not UTF-8",
		"\xff\xfen\x00a":                "f: line 1 is not UTF-8",
		"n\x00:\x00":                    "f: line 1 is not UTF-8",
		"\xff\xfe\x00\x00n\x00\x00\x00": "f: line 1 is not UTF-8",
		"\ufeffname: a\n# caf\xe9":      "f: line 2 is not UTF-8",
		"node_selector: !gpu":           `f:1: node_selector: YAML reads "!gpu" as a tag`,
		"node_selector: ! gpu":          `f:1: node_selector: YAML reads "! gpu" as a tag`,
		"node_selector: &a ! gpu":       `f:1: node_selector: YAML reads "! gpu" as a tag`,
		"node_selector: !!gpu":          `f:1: node_selector: YAML reads "!!gpu" as a tag`,
		"node_selector: !":              `f:1: node_selector: YAML reads "! " as a tag`,
		"node_selector: a in b":         `f:1: node_selector: "a in b" is not a label selector`,
		"taint_control_plane: 2":        `f:1: taint_control_plane: "2" is neither`,
		"provider: {}":                  "f:1: provider.command: the command is empty",
		"provider: {command: a b}":      "f:1: provider.command: expected a list",

		"nodes:\n- address: 192.0.2.256\n- address: 192.0.2.01\n- hostname: a_b":    "f:2: nodes[0].address: \nf:3: nodes[1].address: \nf:4: nodes[2].hostname: ",
		"nodes:\n- hostname: a\n- address: A":                                       `f:3: nodes[1].address: "a" is already listed as nodes[0]`,
		"nodes:\n- hostname: a\n  labels:\n    a b: c\n    d: e f\n    g: null":     "f:4: nodes[0].labels[a b]: \nf:5: nodes[0].labels[d]: \nf:6: nodes[0].labels[g]: null is ambiguous",
		"nodes: [{hostname: a, labels: {cked/a: b}, annotations: {cked/a: b}}]":     "f:1: nodes[0].labels[cked/a]: keys under cked/\nf:1: nodes[0].annotations[cked/a]: keys under cked/",
		"nodes:\n- hostname: a\n  taints:\n  - k:NoSchedule;j-\n  - k=v:noschedule": `f:5: nodes[0].taints[2]: "k:NoSchedule" and "k=v:NoSchedule" are about the same taint`,
		"nodes: [{hostname: a, taints: [k-, k:NoExecute, {key: j}]}]":               "f:1: nodes[0].taints[1]: \"k-\" and\nf:1: nodes[0].taints[2]: taint \"j\" has no effect",

		"nodes: [{hostname: a, taints: [cked/retiring-, node.kubernetes.io/out-of-service:NoExecute]}]": "f:1: nodes[0].taints[0]: cked/retiring is set\nf:1: nodes[0].taints[1]: node.kubernetes.io/out-of-service is set",

		"node_rules: [{unschedulable: true}]":                                   "f:1: node_rules[0].selector: the rule has no selector",
		"node_rules: [{selector: '!a', labels: {a: b}}]":                        "f:1: node_rules[0].labels[a]: node_rules[0].selector tests this label",
		"node_rules:\n- {selector: a}\n- {selector: b, labels: {a: b}}":         "f:3: node_rules[1].labels[a]: node_rules[0].selector tests this label",
		"node_selector: a=b\nnode_rules: [{selector: c, labels: {a: c}}]":       "f:2: node_rules[0].labels[a]: node_selector tests this label",
		"reboot: {command_retries: -1, evict_interval: 5s}":                     "f:1: reboot.evict_interval: \"5s\" is not a whole number\nf:1: reboot.command_retries: -1 is too small",
		"repair: {protected_namespaces: {matchExpressions: [{operator: Has}]}}": "f:1: repair.protected_namespaces: ",
	} {
		c, err := Parse("f", []byte(text))
		wantError(t, text, err, want)
		if c != nil {
			t.Errorf("%q gave a cluster", text)
		}
	}
}

func TestEachBadSettingIsNamed(t *testing.T) {
	full := readFile(t, "testdata/full.yml")
	for _, c := range []struct{ good, bad, want string }{
		{"ignore", "delete", `decommission.unlisted: "delete" is not known here; use hold, remove or ignore`},
		{"max_concurrent: 3", "max_concurrent: 0", "decommission.max_concurrent: 0 would admit no node"},
		{"max_per_zone: 1", "max_per_zone: 0.5", `decommission.max_per_zone: "0.5" is not a number of nodes`},
		{"50%", "101%", "decommission.max_per_hour: 101% is out of range"},
		{"approve_above: 0", "approve_above: -1", "decommission.approve_above: -1 is out of range"},
		{"example.com/room", "a/b/c", "decommission.zone_label: "},
		{"0 22 * * MON-FRI", "22:00", `decommission.windows[0].schedule: "22:00" is not a cron schedule`},
		{"0 22 * * MON-FRI", "0 0 30 2 *", `decommission.windows[0].schedule: "0 0 30 2 *" names no time`},
		{"0 22 * * MON-FRI", "@every 1h", `decommission.windows[0].schedule: "@every 1h" names no time`},
		{"0 22 * * MON-FRI", "TZ=UTC", "decommission.windows[0].schedule: a schedule names no time zone"},
		{"6h", "6", `decommission.windows[0].duration: "6" is not a duration`},
		{"Asia/Tokyo", "Local", `decommission.windows[0].time_zone: "Local" is not a time zone`},
		{"Asia/Tokyo", "Tokyo", `decommission.windows[0].time_zone: "Tokyo" is not a time zone`},
		{"http://", "", "decommission.alerts.url: this is not an HTTP URL"},
		{"settle: 0s", "settle: -1s", "decommission.settle: -1s is too short"},
		{"1h30m", "0", "decommission.drain.timeout: 0s is too short"},
		{"apps.kruise.io", "apps/v1", "decommission.drain.daemon_kinds[0].group: "},
		{"kind: DaemonSet", "kind: daemonsets", "decommission.drain.daemon_kinds[0].kind: "},
		{"post_remove", "after", `decommission.hooks[after]: "after" is not known here; use pre_drain,`},
		{"/usr/local/bin/power-off", `""`, "decommission.hooks[post_remove].command: the command is empty"},
		{"max_concurrent_reboots: 2", "max_concurrent_reboots: 0", "reboot.max_concurrent_reboots: 0 is too small"},
		{"[bmc, reset]", "[]", "repair.repair_procedures[0].repair_operations[0].repair_steps[0].repair_command: "},
	} {
		_, err := Parse("f", []byte(strings.Replace(full, c.good, c.bad, 1)))
		wantError(t, c.bad, err, fmt.Sprintf("f:%d: %s", lineAt([]byte(full), strings.Index(full, c.good)), c.want))
	}
}

func TestTheManualsExamplesAreTrue(t *testing.T) {
	block := func(pattern string) string {
		return regexp.MustCompile("(?s)```" + pattern + "\n```").FindStringSubmatch(readFile(t, manualPath))[1]
	}
	mustParse(t, block("yaml\n(.*?)"))
	const text = "nodes:\n  - hostname: db-1\n    lables: {}\n  - user: core\n    hostname: DB-1\n    taints: [k:NoSchedul]\n"
	_, err := Parse("cluster.yml", []byte(text))
	wantError(t, text, err, block("\n(cluster.yml:.*?)"))
}

func TestALaterRuleMaySelectOnAnEarlierRulesLabel(t *testing.T) {
	mustParse(t, "node_rules: [{selector: a, labels: {b: c}}, {selector: b=c, unschedulable: true}]")
}

func TestTemplatesHaveRolesInsteadOfAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"name: a": "f:1: nodes: the template has 0 control-plane nodes\nf:1: nodes: the template has no worker",
		"nodes: [{control_plane: true}, {address: 192.0.2.1}]": "f:1: nodes[1]: a template's node stands for many machines",
		"nodes: [{control_plane: true}, {}, {}]":               "f:1: nodes[2]: nodes[1] is for the same machines",
	} {
		_, err := Parser{}.Template("f", []byte(text))
		wantError(t, text, err, want)
	}
}

func TestUnboundedExpansionIsRefused(t *testing.T) {
	doubling := func(first, next string, levels int) string {
		text := "options:\n  a0: &a0 " + first + "\n"
		for i := 1; i <= levels; i++ {
			text += fmt.Sprintf("  a%d: &a%[1]d "+next+"\n", i, i-1)
		}
		return text
	}
	for _, text := range []string{
		doubling("x", "[*a%[2]d, *a%[2]d]", 80),
		doubling("{k: v}", "{<<: [*a%[2]d, *a%[2]d]}", 40),
		doubling(strings.Repeat("x", 1<<16), "[*a%[2]d, *a%[2]d]", 10),
		doubling("x", "[*a%[2]d]", 200),
		"options: &a {b: *a}",
	} {
		if _, err := Parse("f", []byte(text)); !errors.Is(err, errExpands) {
			t.Errorf("%.60q: got %v", text, err)
		}
	}
}

func TestAFloodOfProblemsIsCutShort(t *testing.T) {
	_, err := Parse("f", []byte("nodes:\n"+strings.Repeat("- hostname: _\n", 250)))
	if !strings.HasSuffix(fmt.Sprint(err), "\nf: and 50 more problems") {
		t.Errorf("got %v", err)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestRead(t *testing.T) {
	limit := bounded.Config
	data, name, err := Read("-", io.LimitReader(endless{}, limit.Bytes()), limit)
	if err != nil || name != "standard input" || int64(len(data)) != limit.Bytes() {
		t.Errorf("got %d bytes from %q, %v", len(data), name, err)
	}
	if _, _, err := Read("-", endless{}, limit); !bounded.Exceeded(err) {
		t.Errorf("endless input: got %v", err)
	}
	if _, _, err := Read(filepath.Join(t.TempDir(), "absent"), bytes.NewReader(nil), limit); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file: got %v", err)
	}
}

func TestANegatedSelectorMustBeQuoted(t *testing.T) {
	const rule = "# Take care! \nnode_rules:\n  - {annotations: {note: déjà vu! }, selector: %s}\n"
	for _, selector := range []string{"! gpu", "!gpu "} {
		text := fmt.Sprintf(rule, selector)
		_, err := Parse("f", []byte(text))
		wantError(t, text, err, "f:3: node_rules[0].selector: YAML reads")
	}
	if got := mustParse(t, fmt.Sprintf(rule, `"! gpu"`)).NodeRules[0]; got.Selector != "! gpu" || got.Annotations["note"] != "déjà vu!" {
		t.Errorf("got %+v", got)
	}
}
