package sim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cked/cked"
)

// arguments are the words and options of a command. Bad ones fail the world.
type arguments struct {
	w       *world
	words   []string
	options map[string]string
	asked   []string
}

func newArguments(w *world, text string) *arguments {
	a := &arguments{w: w, options: map[string]string{}}
	for word := range strings.FieldsSeq(text) {
		if key, value, ok := strings.Cut(word, "="); ok {
			a.options[key] = value
		} else {
			a.words = append(a.words, word)
		}
	}
	return a
}

func (a *arguments) reject(err error) {
	if err != nil {
		a.w.failf("%w", err)
	}
}

func (a *arguments) rejectRest() {
	for key := range a.options {
		if !slices.Contains(a.asked, key) {
			a.w.failf("there is no option %q", key)
		}
	}
}

func (a *arguments) shift() (word string) {
	if len(a.words) > 0 {
		word, a.words = a.words[0], a.words[1:]
	}
	return word
}

func (a *arguments) text(key string) string {
	a.asked = append(a.asked, key)
	return a.options[key]
}

func (a *arguments) flag(key string) bool { return a.text(key) == "true" }

func (a *arguments) number(key string, otherwise int) int {
	if text := a.text(key); text != "" {
		return a.parse(text)
	}
	return otherwise
}

func (a *arguments) parse(text string) int {
	n, err := strconv.Atoi(text)
	a.reject(err)
	return n
}

// annotations returns the options whose keys have a prefix.
func (a *arguments) annotations() map[string]string {
	found := maps.Clone(a.options)
	maps.DeleteFunc(found, func(key, _ string) bool { return !strings.Contains(key, "/") })
	a.asked = slices.AppendSeq(a.asked, maps.Keys(found))
	return found
}

func (a *arguments) machines() []*machine {
	var found []*machine
	for _, name := range a.words {
		if m := a.w.machine(name); m != nil {
			found = append(found, m)
		} else {
			a.w.failf("there is no machine %q", name)
		}
	}
	return found
}

func (a *arguments) app() *app {
	name := a.shift()
	if i := slices.IndexFunc(a.w.apps, func(other *app) bool { return other.name == name }); i >= 0 {
		return a.w.apps[i]
	}
	a.w.failf("there is no app %q", name)
	return &app{}
}

func (a *arguments) duration() time.Duration {
	d, err := time.ParseDuration(a.shift())
	a.reject(err)
	return d
}

func (a *arguments) watch() stream {
	name := a.shift()
	i := slices.Index(streamNames[:], name)
	if i < 0 {
		a.w.failf("there is no watch %q", name)
	}
	return stream(max(i, 0))
}

func (a *arguments) queue() cked.Queue {
	return cked.Queue(cmp.Or(a.text("queue"), string(cked.Decommissions)))
}
