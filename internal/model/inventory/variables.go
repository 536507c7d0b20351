package inventory

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Variables are the arguments of searchMachines.
type Variables struct {
	Having    *Params `json:"having,omitempty"`
	NotHaving *Params `json:"notHaving,omitempty"`
}

// Params describe machines, as sabakan's MachineParams do.
type Params struct {
	Labels              []Label  `json:"labels,omitempty"`
	Racks               []int    `json:"racks,omitempty"`
	Roles               []string `json:"roles,omitempty"`
	States              []State  `json:"states,omitempty"`
	MinDaysBeforeRetire *int     `json:"minDaysBeforeRetire,omitempty"`
}

// Label is a label of a machine.
type Label struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// DefaultVariables select the machines of the cluster: all but the boot servers.
func DefaultVariables() Variables { return Variables{NotHaving: &Params{Roles: []string{"boot"}}} }

// DefaultRepairVariables select the machines to repair.
func DefaultRepairVariables() Variables {
	v := DefaultVariables()
	v.Having = &Params{States: []State{Unhealthy, Unreachable}}
	return v
}

// ParseVariables reads variables from JSON. It refuses an unknown field: left out, that would
// select other machines than were meant.
func ParseVariables(data []byte) (Variables, error) {
	var v *Variables
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&v)
	switch _, rest := decoder.Token(); {
	case errors.Is(err, io.EOF), err == nil && v == nil:
		err = errors.New("there are no variables")
	case err != nil:
	case !errors.Is(rest, io.EOF):
		err = errors.New("more follows the JSON object")
	case v.Having.incomplete() || v.NotHaving.incomplete():
		err = errors.New("a label has no name, or a role is empty or has a space")
	default:
		if err = checkSlips(json.NewDecoder(bytes.NewReader(data)), false); err == nil {
			return *v, nil
		}
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	} else if kind, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s must not be a JSON %s", cmp.Or(kind.Field, "the whole"), kind.Value)
	}
	return Variables{}, fmt.Errorf(`%w; write a JSON object with "having" and "notHaving", `+
		"each of which may have labels, racks, roles, states and minDaysBeforeRetire", err)
}

func (p *Params) incomplete() bool {
	return p != nil && (slices.ContainsFunc(p.Labels, func(l Label) bool { return l.Name == "" }) ||
		slices.ContainsFunc(p.Roles, func(role string) bool { return role == "" || strings.Contains(role, " ") }))
}

// checkSlips refuses what decoding passes over in a valid JSON value: a repeated key, and null in a list.
func checkSlips(decoder *json.Decoder, listed bool) error {
	start, _ := decoder.Token()
	if start == nil && listed {
		return errors.New("a list has null in it")
	}
	if _, nested := start.(json.Delim); !nested {
		return nil
	}
	for seen := map[string]bool{}; decoder.More(); {
		if start == json.Delim('{') {
			token, _ := decoder.Token()
			key := strings.ToLower(fmt.Sprint(token))
			if seen[key] {
				return fmt.Errorf("the key %q is repeated", token)
			}
			seen[key] = true
		}
		if err := checkSlips(decoder, start == json.Delim('[')); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}
