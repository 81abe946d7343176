package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"
	"unicode/utf8"

	. "github.com/duly-go/duly/internal/testsupport/apptest"
)

func TestATableAlignsOtherScriptsAndSpellsOutControls(t *testing.T) {
	table, out := newTable("NAME", "NOTE"), &strings.Builder{}
	table.add("口座開設", "می\u200cشود")
	table.add("a\tb\xff", "")
	Must(t, table.print(out))
	Equal(t, "the table", out.String(), "NAME      NOTE\n口座開設  می\u200cشود\n"+`a\tb\xff  -`+"\n")
}

func TestASuggestedCommandIsSafeToPaste(t *testing.T) {
	Equal(t, "a plain name", shellWord("Pay-out.v2"), "Pay-out.v2")
	Equal(t, "another", shellWord("a $(b) 'c' d"), `'a $(b) '\''c'\'' d'`)
}

func TestProgressShowsOnlyOnATerminalAndForLongWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for terminal, want := range map[bool]string{true: "\r\x1b[Kstoring… 50%\r\x1b[K", false: ""} {
			var out strings.Builder
			p := newProgress(environment{stderr: &out, terminal: terminal})
			p.show("storing", 1, 4)
			time.Sleep(redrawInterval)
			p.show("storing", 2, 4)
			p.show("storing", 3, 4)
			p.clear()
			Equal(t, "the output", out.String(), want)
		}
	})
}

func FuzzEscape(f *testing.F) {
	f.Add(hostile)
	f.Add("\x9b\ufffd\u2028\x7f")
	f.Fuzz(func(t *testing.T, text string) {
		escaped := escape(text)
		if !utf8.ValidString(escaped) || escape(escaped) != escaped ||
			strings.ContainsFunc(escaped, func(r rune) bool {
				return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
			}) {
			t.Fatalf("%q became %q", text, escaped)
		}
	})
}
