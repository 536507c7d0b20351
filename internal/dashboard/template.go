package dashboard

import (
	"embed"
	"html/template"
	"regexp"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/internal/version"
)

//go:embed templates
var templates embed.FS

// None of these functions returns template.HTML, so all that they return is escaped.
var pageTemplate = template.Must(template.New("page.html").Funcs(template.FuncMap{
	"version": version.String,
	"count":   phrase.Count,
	"names":   phrase.List,
	"number":  func(n int) string { return message.NewPrinter(language.English).Sprint(n) },
	"age":     func(t time.Time) string { return duration.HumanDuration(max(time.Since(t), 0)) },
	"utc":     func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"clock":   clock,
	"took":    took,
	"runs":    runs,
	"fold":    fold,
}).ParseFS(templates, "templates/*.html"))

func clock(t time.Time) string { return t.UTC().Format(time.DateTime) }

func took(from, to time.Time) string {
	d := max(to.Sub(from), 0)
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return duration.HumanDuration(d)
}

// run is a piece of a message.
type run struct {
	Text string
	Code bool
}

var commandOrFlag = regexp.MustCompile("`(?:ckecli|cked|kubectl|etcdctl) [^`]+`|\\B--[a-z]+(?:-[a-z]+)*")

// runs picks out flags, and the commands that messages put in backquotes. Other backquotes stay, as a message may quote a program.
func runs(text string) (all []run) {
	text = phrase.Plain(text)
	end := 0
	for _, m := range commandOrFlag.FindAllStringIndex(text, -1) {
		all, end = append(all, run{Text: text[end:m[0]]}, run{strings.Trim(text[m[0]:m[1]], "`"), true}), m[1]
	}
	return append(all, run{Text: text[end:]})
}

// folded is text that may hold a program's output. Rest is what shows only once it is unfolded.
type folded struct{ Start, Rest string }

func fold(text string) folded {
	// Text is not folded for the sake of a few words.
	const start, longest = 160, 280
	text = phrase.Plain(text)
	letters := []rune(text)
	if len(letters) <= longest {
		return folded{Start: text}
	}
	return folded{string(letters[:start]), string(letters[start:])}
}
