package secret

import (
	"regexp"
	"strings"
)

// insideText has the forms in which a secret is part of a longer text. The one group of each is the secret.
var insideText = []*regexp.Regexp{
	// A URL's password may hold anything, even / and @, but does not run on into the next URL of a list.
	regexp.MustCompile(`://[^/\s:@\[]*:((?:[^\s:]|:+[^/\s:])+:*)@`),
	// A connection string without a scheme, such as app:pw@tcp(db)/orders or app:pw@db:5432.
	regexp.MustCompile(`^[\w.-]+:([^/\s]\S*)@(?:\w+\(|[\w.-]*(?::\d+)?/|[\w.-]+:\d+$)`),
	regexp.MustCompile(`(?i)(?:password|passwd|;\s*pwd|secret|token|(?:api|access|account)[_-]?key)=([^\s&;]+)`),
	regexp.MustCompile(`(?i)(?:^bearer|authorization: *\w+) +([\w.~+/=-]+)$`),
	regexp.MustCompile(`PRIVATE KEY-----\s*([^-\s][^-]*)`),
}

// maskInside masks the secrets that are part of text, and tells found of each.
func maskInside(text string, found func(secret string)) string {
	for _, form := range insideText {
		var masked strings.Builder
		done := 0
		for _, match := range form.FindAllStringSubmatchIndex(text, -1) {
			start, end := match[2], match[3]
			found(text[start:end])
			masked.WriteString(text[done:start] + Mask)
			done = end
		}
		text = masked.String() + text[done:]
	}
	return text
}
