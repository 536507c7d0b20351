// Package testsabakan stands in for sabakan's GraphQL API. It shares no code with cked's client.
package testsabakan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// transitions holds the states that each may be changed to.
var transitions = map[string][]string{
	"UNINITIALIZED": {"HEALTHY", "RETIRING"},
	"HEALTHY":       {"UNHEALTHY", "UNREACHABLE", "UPDATING", "RETIRING"},
	"UNHEALTHY":     {"HEALTHY", "UNREACHABLE", "RETIRING"},
	"UNREACHABLE":   {"HEALTHY", "RETIRING"},
	"UPDATING":      {"UNINITIALIZED"},
	"RETIRING":      {"RETIRED"},
	"RETIRED":       {"UNINITIALIZED"},
}

// Machine is a record. Role defaults to worker, State to HEALTHY and Since to now.
type Machine struct {
	Serial, Role, State string
	IPv4                []string
	Rack, IndexInRack   int
	Labels              map[string]string
	// Since is when it entered its state.
	Since time.Time
	// HasKeys says that it has disk encryption keys, and so cannot be RETIRED.
	HasKeys bool
}

// The dates of every machine.
var (
	RegisterDate = time.Date(2024, 7, 9, 10, 11, 12, 0, time.UTC)
	RetireDate   = time.Date(2129, 3, 1, 0, 0, 0, 0, time.UTC)
)

// Server is a sabakan on loopback.
type Server struct {
	// URL lacks the path /graphql.
	URL string

	mu       sync.Mutex
	machines map[string]Machine
	fault    http.HandlerFunc
	requests int
}

// New serves the machines until the test ends.
func New(t testing.TB, machines ...Machine) *Server {
	s := &Server{machines: map[string]Machine{}}
	s.Put(machines...)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /graphql", s.serve)
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Put adds or replaces records, whatever their state.
func (s *Server) Put(machines ...Machine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range machines {
		m.Role, m.State, m.Since = cmp.Or(m.Role, "worker"), cmp.Or(m.State, "HEALTHY"), cmp.Or(m.Since, time.Now())
		s.machines[m.Serial] = m
	}
}

// Get returns a record.
func (s *Server) Get(serial string) Machine {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.machines[serial]
}

// Edit changes records, all between two requests.
func (s *Server) Edit(edit func(*Machine), serials ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, serial := range serials {
		m := s.machines[serial]
		edit(&m)
		s.machines[serial] = m
	}
}

// Delete removes records, and returns them.
func (s *Server) Delete(serials ...string) (deleted []Machine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, serial := range serials {
		deleted = append(deleted, s.machines[serial])
		delete(s.machines, serial)
	}
	return deleted
}

// Break has fault answer every request, until it is called with nil.
func (s *Server) Break(fault http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// Reply returns a fault that always gives one reply.
func Reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	}
}

// Requests counts those that have arrived.
func (s *Server) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

type object = map[string]any

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Query     string
		Variables json.RawMessage
	}
	err := json.NewDecoder(r.Body).Decode(&request)
	s.mu.Lock()
	s.requests++
	fault := s.fault
	s.mu.Unlock()
	if fault != nil {
		fault(w, r)
		return
	}
	var reply object
	if err == nil {
		reply, err = s.answer(request.Query, request.Variables)
	}
	if err != nil {
		w.WriteHeader(http.StatusUnprocessableEntity)
		reply = failure(err.Error(), "variable", object{"code": "GRAPHQL_VALIDATION_FAILED"})
	}
	_ = json.NewEncoder(w).Encode(reply)
}

func failure(message, path string, extensions object) object {
	return object{"data": nil, "errors": []object{{"message": message, "path": []string{path}, "extensions": extensions}}}
}

func (s *Server) answer(query string, variables []byte) (object, error) {
	var v struct {
		Having, NotHaving params
		Serial            string
		State             state
	}
	decoder := json.NewDecoder(bytes.NewReader(variables))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&v); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if strings.Contains(query, "setMachineState") {
		return s.setState(v.Serial, string(v.State)), nil
	}
	found := []object{}
	for _, serial := range slices.Sorted(maps.Keys(s.machines)) {
		if m := s.machines[serial]; !slices.Contains(v.Having.test(m), false) && !slices.Contains(v.NotHaving.test(m), true) {
			found = append(found, m.object())
		}
	}
	return object{"data": object{"searchMachines": found}}, nil
}

func (s *Server) setState(serial, to string) object {
	refuse := func(kind, message string) object {
		return failure(message, "setMachineState", object{"serial": serial, "type": kind})
	}
	switch m, ok := s.machines[serial]; {
	case !ok:
		return refuse("MACHINE_NOT_FOUND", "not found")
	case m.State == to:
	case !slices.Contains(transitions[m.State], to):
		return refuse("INVALID_STATE_TRANSITION", strings.ToLower(fmt.Sprintf("transition from [ %s ] to [ %s ] is forbidden", m.State, to)))
	case to == "RETIRED" && m.HasKeys:
		return refuse("ENCRYPTION_KEY_EXISTS", "encryption key exists")
	default:
		m.State, m.Since = to, time.Now()
		s.machines[serial] = m
	}
	return object{"data": object{"setMachineState": object{"state": to}}}
}

func (m Machine) object() object {
	// A machine with no labels has null for them.
	var labels []object
	for _, name := range slices.Sorted(maps.Keys(m.Labels)) {
		labels = append(labels, object{"name": name, "value": m.Labels[name]})
	}
	return object{
		"spec": object{
			"serial": m.Serial, "labels": labels, "rack": m.Rack, "indexInRack": m.IndexInRack, "role": m.Role, "ipv4": append([]string{}, m.IPv4...),
			"registerDate": RegisterDate, "retireDate": RetireDate, "bmc": object{"bmcType": "IPMI-2.0"},
		},
		"status": object{"state": m.State, "timestamp": m.Since.UTC(), "duration": time.Since(m.Since).Seconds()},
	}
}

type state string

func (s *state) UnmarshalText(text []byte) error {
	if *s = state(strings.ToUpper(string(text))); transitions[string(*s)] == nil {
		return fmt.Errorf("%s is not a valid MachineState", text)
	}
	return nil
}

type params struct {
	Labels              []struct{ Name, Value string }
	Racks               []int
	Roles               []string
	States              []state
	MinDaysBeforeRetire *int
}

// test returns, for each condition that is given, whether a machine meets it.
func (p params) test(m Machine) (met []bool) {
	for _, label := range p.Labels {
		value, ok := m.Labels[label.Name]
		met = append(met, ok && value == label.Value)
	}
	if len(p.Racks) > 0 {
		met = append(met, slices.Contains(p.Racks, m.Rack))
	}
	if len(p.Roles) > 0 {
		met = append(met, slices.Contains(p.Roles, m.Role))
	}
	if len(p.States) > 0 {
		met = append(met, slices.Contains(p.States, state(m.State)))
	}
	if p.MinDaysBeforeRetire != nil {
		met = append(met, int(time.Until(RetireDate).Hours()/24) >= *p.MinDaysBeforeRetire)
	}
	return met
}
