package storage

import (
	"regexp"
	"strings"

	"github.com/cked/cked"
)

// execPattern matches the error of a program that could not be started, up to its cause.
var execPattern = regexp.MustCompile(`^(tried again after: )?(.+?): (?:exec: ".*"|fork/exec .*): `)

// redactStored hides the URLs and one-string commands in an error that an earlier release stored whole.
func redactStored(text string) string {
	if m := execPattern.FindStringSubmatch(text); m != nil {
		text = m[1] + cked.CommandLine{m[2]}.String() + ": " + text[len(m[0]):]
	}
	return cked.RedactURLs(text)
}

// redactRecord does the same for a record.
func redactRecord(r *cked.Record) {
	r.Error, r.Info = redactStored(r.Error), redactStored(r.Info)
	if name := r.Command.Name; name == "run-hook" || strings.HasPrefix(name, "run-") && strings.HasSuffix(name, "-command") {
		r.Command.Target = cked.CommandLine{r.Command.Target}.String()
	}
}
