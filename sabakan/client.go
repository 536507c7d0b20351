package sabakan

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
	"github.com/cked/cked/internal/model/inventory"
)

const (
	timeout = 20 * time.Second

	searchQuery = `query($having: MachineParams, $notHaving: MachineParams) { searchMachines(having: $having, notHaving: $notHaving) { ` +
		`spec { serial labels { name value } rack indexInRack role ipv4 registerDate retireDate bmc { bmcType } } status { state timestamp duration } } }`
	setStateQuery = `mutation($serial: ID!, $state: MachineState!) { setMachineState(serial: $serial, state: $state) { state } }`
)

// ErrNotFound says that sabakan has no machine of a serial.
var ErrNotFound = errors.New("sabakan has no such machine")

// ParseURL returns the GraphQL endpoint of the sabakan at an http or https URL.
func ParseURL(text string) (cked.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		// The URL may hold a password, so it is not quoted.
		return "", errors.New("this is not an HTTP URL; write sabakan's, as in http://10.69.0.3:10080")
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/graphql") + "/graphql"
	return cked.URL(u.String()), nil
}

// Client calls one sabakan. Each call takes 20 seconds at most.
type Client struct {
	// URL is one that ParseURL returned.
	URL cked.URL
}

// record is a machine as sabakan sends it.
type record struct {
	Spec struct {
		Serial, Role             string
		Labels                   []inventory.Label
		Rack, IndexInRack        *int
		IPv4                     []string
		RegisterDate, RetireDate time.Time
		BMC                      struct{ BMCType string }
	}
	Status struct {
		State    inventory.State
		Duration float64
	}
}

// Search returns the machines that the variables select, by serial, except those with no address.
// Any reply but a whole list is an error.
func (c Client) Search(ctx context.Context, v inventory.Variables) ([]inventory.Machine, error) {
	data, err := call[struct{ SearchMachines []record }](ctx, c, searchQuery, v)
	if err != nil {
		return nil, err
	}
	if data.SearchMachines == nil {
		return nil, errors.New("sabakan's reply has no list of machines")
	}
	machines := make([]inventory.Machine, 0, len(data.SearchMachines))
	serials, addresses := map[string]bool{}, map[string]bool{}
	for i, r := range data.SearchMachines {
		m, err := r.machine()
		switch {
		case err != nil:
			return nil, fmt.Errorf("machine %d of sabakan's reply (serial %.60q) %w", i+1, r.Spec.Serial, err)
		case m.Address == "":
			continue
		case serials[m.Serial] || addresses[m.Address]:
			return nil, fmt.Errorf("sabakan's reply has the serial %.60q or the address %s twice", m.Serial, m.Address)
		}
		serials[m.Serial], addresses[m.Address] = true, true
		machines = append(machines, m)
	}
	slices.SortFunc(machines, bySerial)
	return machines, nil
}

func bySerial(a, b inventory.Machine) int { return cmp.Compare(a.Serial, b.Serial) }

func (r record) machine() (inventory.Machine, error) {
	spec := r.Spec
	if spec.Serial == "" || spec.Role == "" || spec.Rack == nil || spec.IndexInRack == nil || r.Status.State == "" {
		return inventory.Machine{}, errors.New("lacks its serial, role, rack, indexInRack or state")
	}
	m := inventory.Machine{
		Serial: spec.Serial, Role: spec.Role, Rack: *spec.Rack, IndexInRack: *spec.IndexInRack, BMCType: spec.BMC.BMCType,
		RegisterAt: spec.RegisterDate.UTC(), RetireAt: spec.RetireDate.UTC(),
		State: r.Status.State, InState: time.Duration(r.Status.Duration * float64(time.Second)),
		Labels: make(map[string]string, len(spec.Labels)),
	}
	for _, label := range spec.Labels {
		m.Labels[label.Name] = label.Value
	}
	if len(spec.IPv4) > 0 {
		if ip, err := netip.ParseAddr(spec.IPv4[0]); err != nil || !ip.Is4() {
			return inventory.Machine{}, fmt.Errorf("has %.60q for an IPv4 address", spec.IPv4[0])
		}
		m.Address = spec.IPv4[0]
	}
	return m, nil
}

// SetState moves a machine to a state. It succeeds if the machine is in that state already.
func (c Client) SetState(ctx context.Context, serial string, state inventory.State) error {
	variables := map[string]string{"serial": serial, "state": string(state)}
	data, err := call[struct {
		SetMachineState struct{ State inventory.State }
	}](ctx, c, setStateQuery, variables)
	if err == nil && data.SetMachineState.State != state {
		err = fmt.Errorf("sabakan answered with the state %q", data.SetMachineState.State)
	}
	if err != nil {
		return fmt.Errorf("setting machine %s to %s: %w", serial, state, err)
	}
	return nil
}

// refusal is a GraphQL error.
type refusal struct {
	Message    string
	Path       []json.RawMessage
	Extensions struct{ Type string }
}

func (r refusal) err(from cked.URL) error {
	switch r.Extensions.Type {
	case "MACHINE_NOT_FOUND":
		return ErrNotFound
	case "ENCRYPTION_KEY_EXISTS":
		return errors.New("sabakan still has its disk encryption keys; cked never deletes them, so run `sabactl crypts delete` once the data may go")
	}
	path := make([]string, len(r.Path))
	for i, step := range r.Path {
		path[i] = strings.Trim(string(step), `"`)
	}
	return fmt.Errorf("sabakan refused %.100s: %.300s", cmp.Or(from.Redact(strings.Join(path, ".")), "the request"), from.Redact(r.Message))
}

// redacted is an error that may repeat the secrets of a URL, and prints without them.
type redacted struct {
	err error
	url cked.URL
}

func (r redacted) Error() string { return r.url.Redact(r.err.Error()) }
func (r redacted) Unwrap() error { return r.err }

// call returns the data of a reply that has no errors, not even beside its data.
func call[Data, Vars any](ctx context.Context, c Client, query string, variables Vars) (data Data, err error) {
	request, err := json.Marshal(struct {
		Query     string `json:"query"`
		Variables Vars   `json:"variables"`
	}{query, variables})
	if err != nil {
		return data, err
	}
	status, body, err := c.post(ctx, request)
	if err != nil {
		return data, err
	}
	var reply struct {
		Data   Data
		Errors []refusal
	}
	switch err := json.Unmarshal(body, &reply); {
	case len(reply.Errors) > 0:
		return data, reply.Errors[0].err(c.URL)
	case status != http.StatusOK:
		return data, fmt.Errorf("sabakan answered %d %s; check it, and `ckecli sabakan get-url`", status, http.StatusText(status))
	case err != nil:
		return data, fmt.Errorf("sabakan's reply is malformed: %w", redacted{err, c.URL})
	}
	return reply.Data, nil
}

func (c Client) post(ctx context.Context, request []byte) (status int, body []byte, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no whole reply within %s", timeout))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, string(c.URL), bytes.NewReader(request))
	if err != nil {
		return 0, nil, redacted{err, c.URL}
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, nil, fmt.Errorf("cannot reach sabakan: %w", redacted{err, c.URL})
	}
	defer func() { _ = resp.Body.Close() }()
	// The limit is some ten times the reply for 5,000 machines.
	if body, err = bounded.Reply.ReadAll(resp.Body); err == nil {
		err = bounded.Reply.CheckJSON(body)
	}
	if bounded.Exceeded(err) {
		return 0, nil, fmt.Errorf("sabakan's reply is %w; narrow the query variables", err)
	}
	if err != nil {
		return 0, nil, fmt.Errorf("reading sabakan's reply: %w", redacted{err, c.URL})
	}
	return resp.StatusCode, body, nil
}
