package request_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/banking/accounts"
	"github.com/duly-go/duly/examples/banking/cards"
	"github.com/duly-go/duly/examples/banking/request"
	"github.com/duly-go/duly/examples/banking/transfers"
)

const everyCommand = `{"key":"1","command":"OpenAccount","account":"Zoë"}
{"key":"2","command":"Deposit","account":"Zoë","cents":9223372036854775807}
{"key":"3","command":"IssueCard","account":"Zoë","card":"c1"}
{"key":"4","command":"RequestTransfer","account":"Zoë","transfer":"t1","to":"BE12","cents":-5}
{"key":"5","command":"FreezeAccount","account":"Zoë","reason":"fraud"}
{"key":"6","command":"CloseAccount","account":"Zoë"}
`

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := []dcb.Command{
		accounts.OpenAccount{Account: "Zoë"},
		accounts.Deposit{Account: "Zoë", Cents: 1<<63 - 1},
		cards.IssueCard{Account: "Zoë", Card: "c1"},
		transfers.RequestTransfer{Account: "Zoë", Transfer: "t1", To: "BE12", Cents: -5},
		accounts.FreezeAccount{Account: "Zoë", Reason: "fraud"},
		accounts.CloseAccount{Account: "Zoë"},
	}
	for name, file := range map[string]string{
		"clean":            everyCommand,
		"Windows":          "\uFEFF" + strings.ReplaceAll(everyCommand, "\n", "\r\n"),
		"blank lines":      "\n" + strings.ReplaceAll(everyCommand, "\n", "\n \t\n"),
		"no final newline": strings.TrimSpace(everyCommand),
		"escapes":          strings.ReplaceAll(everyCommand, "ë", `\u00eb`),
		"spaces":           strings.NewReplacer(":", " : ", "}", " }").Replace(everyCommand),
	} {
		lines, err := request.ReadLines(strings.NewReader(file))
		var got []dcb.Command
		for _, line := range lines {
			got = append(got, line.Command)
		}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestAMalformedLineIsNamedWithItsCause(t *testing.T) {
	deposit := func(account, cents string) string {
		return fmt.Sprintf(`{"key":"k","command":"Deposit","account":%s,"cents":%s}`, account, cents)
	}
	for _, c := range []struct{ line, cause string }{
		{`{"key":"k","command":"Withdraw"}`, `unknown command "Withdraw"`},
		{`{"key":"k","account":"a"}`, `"command" is missing`},
		{`{"command":"OpenAccount","account":"a"}`, `"key" is missing`},
		{`{"key":"k","command":"Deposit","account":"a"}`, `"cents" is missing`},
		{`{"key":"k","command":"OpenAccount","account":"a","cents":5}`, `no field "cents"`},
		{`{"key":"2","command":"Deposit","account":"Zoë","cents":1}`, `different request on line 2`},
		{`{"key":"1","command":"CloseAccount","account":"Zoë"}`, `different request on line 1`},
		{`{"key":"k"`, "not one complete JSON object"},
		{`{} {}`, "not one complete JSON object"},
		{`[]`, "not one JSON object"},
		{`null`, "not one JSON object"},
		{deposit(`"a"`, `1,"cents":2`), `"cents" is given twice`},
		{deposit(`"a"`, `1.5`), "whole number"},
		{deposit(`"a"`, `1e2`), "whole number"},
		{deposit(`"a"`, `"5"`), "whole number"},
		{deposit(`"a"`, `null`), "whole number"},
		{deposit(`"a"`, `9223372036854775808`), "out of range"},
		{deposit(`7`, `1`), `"account" must be a string`},
		{deposit(`null`, `1`), `"account" must be a string`},
		{deposit(`""`, `1`), `"account" is empty`},
		{deposit(`"a "`, `1`), "ends with a space"},
		{deposit(`"a\u0000"`, `1`), "control character"},
		{deposit(`"\ud800"`, `1`), "invalid Unicode"},
		{deposit("\"Zo\xeb\"", `1`), "save it as UTF-8"},
		{deposit(`"`+strings.Repeat("a", 257)+`"`, `1`), "over the limit of 256"},
		{deposit(`"`+strings.Repeat("a", 2000)+`"`, `1`), "too long"},
		{deposit(`"`+strings.Repeat("a", 1<<20)+`"`, `1`), "over the limit of 16384 bytes"},
	} {
		lines, err := request.ReadLines(strings.NewReader(everyCommand + "\n" + c.line + "\n"))
		if lines != nil || err == nil || !strings.HasPrefix(err.Error(), "line 8: ") || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%.80s: got %d lines and %v, want line 8 and %q", c.line, len(lines), err, c.cause)
		}
	}
}

func TestARequestMayBeRepeatedInAnotherSpelling(t *testing.T) {
	lines, err := request.ReadLines(strings.NewReader(everyCommand + `{"account": "Zo\u00eb", "command": "OpenAccount", "key": "1"}`))
	if len(lines) != 7 || err != nil {
		t.Errorf("got %d lines and %v", len(lines), err)
	}
}
