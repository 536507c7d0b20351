package dashboard

import (
	"embed"
	"html/template"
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
	"clock":   func(t time.Time) string { return t.UTC().Format("Jan 2 15:04:05") },
	"took":    took,
	"runs":    runs,
}).ParseFS(templates, "templates/*.html"))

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

// runs picks out the commands, which messages put in backquotes.
func runs(text string) []run {
	if strings.Count(text, "`")%2 == 1 {
		return []run{{Text: text}}
	}
	var all []run
	for i, piece := range strings.Split(text, "`") {
		all = append(all, run{piece, i%2 == 1})
	}
	return all
}
