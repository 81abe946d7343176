package fastjson

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	gojson "github.com/goccy/go-json"
)

type (
	promoted struct {
		A, S   string
		Shadow int
		Twice  int
	}
	Behind struct {
		K     int8
		Twice int
	}
	hidden struct{ H int }
	// verbatim shows exactly what a custom unmarshaler was given.
	verbatim struct{ Got string }
	currency string
	cents    int
)

func (c *cents) UnmarshalJSON(data []byte) error    { *c = cents(len(data)); return nil }
func (v *verbatim) UnmarshalJSON(data []byte) error { v.Got = string(data); return nil }
func (c *currency) UnmarshalText(text []byte) error {
	*c = currency("<" + string(text) + ">")
	return nil
}

// tangled has what reflection cannot build: embedding, recursion and unexported fields.
type tangled struct {
	promoted
	*Behind
	*hidden
	Shadow  string
	Next    *tangled
	List    []tangled
	Quoted  int64 `json:"q,string"`
	Ignored int   `json:"-"`
}

var (
	fieldNames = []string{"A", "K", "S", "H", "Ü", "Shadow", "Twice", "Next", "List", "Ignored"}
	objectKeys = append([]string{
		"a", "q", "ü", "ſ", "K", `\u0041`, `\u212a`, "shadow", "", "-", "1", "-1", "01", "300", "::1",
	}, fieldNames...)
	literals = strings.Fields(`null true false 0 -0 1 -1 127 128 256 1.0 1e2 1E-2 1.5 0.1 0.30000000000000004 5e-324 3.5e38 1e400
		16777217 9007199254740993 9223372036854775807 9223372036854775808 -9223372036854775808 -9223372036854775809
		18446744073709551615 18446744073709551616 99999999999999999999 2.2250738585072011e-308
		"" "12" "-1" "1.5" "12x" "true" "null" "\"x\"" "abc" "YQ==" "YQ" "::1" "é漢😀" "\ud800" "\ud83d\ude00" "\ude00\ud83d"
		"\u0000\n\\\/" "0123456789abcdef0123456789abcde\"0123456789abcdef\u00e9" "2020-01-02T03:04:05.123456789Z" "2020-13-02T03:04:05Z"`)
	leafTypes = []reflect.Type{
		reflect.TypeFor[bool](), reflect.TypeFor[string](), reflect.TypeFor[int8](), reflect.TypeFor[int32](), reflect.TypeFor[int64](),
		reflect.TypeFor[uint8](), reflect.TypeFor[uint64](), reflect.TypeFor[float32](), reflect.TypeFor[float64](),
		reflect.TypeFor[any](), reflect.TypeFor[json.Number](), reflect.TypeFor[json.RawMessage](), reflect.TypeFor[time.Time](),
		reflect.TypeFor[big.Int](), reflect.TypeFor[netip.Addr](), reflect.TypeFor[verbatim](), reflect.TypeFor[currency](),
		reflect.TypeFor[cents](), reflect.TypeFor[tangled](),
	}
	keyTypes = []reflect.Type{
		reflect.TypeFor[string](), reflect.TypeFor[int](), reflect.TypeFor[uint8](),
		reflect.TypeFor[currency](), reflect.TypeFor[netip.Addr](),
	}
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomType(r *rand.Rand, depth int) reflect.Type {
	if depth == 0 {
		return oneOf(r, leafTypes...)
	}
	switch inner := randomType(r, depth-1); r.IntN(8) {
	case 0:
		return reflect.PointerTo(inner)
	case 1:
		return reflect.SliceOf(inner)
	case 2:
		return reflect.ArrayOf(r.IntN(3), inner)
	case 3:
		return reflect.MapOf(oneOf(r, keyTypes...), inner)
	}
	fields := make([]reflect.StructField, r.IntN(len(fieldNames)))
	for i := range fields {
		tag := fmt.Sprintf("json:%q", oneOf(r, "", "", "", "a", "q", "-", "Twice")+oneOf(r, "", "", ",omitempty", ",string"))
		fields[i] = reflect.StructField{Name: fieldNames[i], Type: randomType(r, r.IntN(depth)), Tag: reflect.StructTag(tag)}
		if checkStringOption(fields[i]) != nil {
			fields[i].Tag = ""
		}
	}
	return reflect.StructOf(fields)
}

// randomJSON is always valid, as everything stored is.
func randomJSON(r *rand.Rand, depth int) string {
	if depth == 0 || r.IntN(4) == 0 {
		return oneOf(r, literals...)
	}
	object, space := r.IntN(4) > 0, oneOf(r, "", "", " ", "\r\n\t")
	parts := make([]string, r.IntN(4))
	for i := range parts {
		if parts[i] = space + randomJSON(r, r.IntN(depth)) + space; object {
			parts[i] = space + `"` + oneOf(r, objectKeys...) + `"` + space + ":" + parts[i]
		}
	}
	if object {
		return "{" + strings.Join(parts, ",") + space + "}"
	}
	return "[" + strings.Join(parts, ",") + space + "]"
}

// agree reports whether data could be decoded into a value like the one that got points to.
func agree(t *testing.T, data []byte, got any, err error) bool {
	t.Helper()
	want := reflect.New(reflect.TypeOf(got).Elem()).Interface()
	wantErr := json.Unmarshal(data, want)
	if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
		t.Fatalf("%s as %T:\n got %+v, %v\nwant %+v, %v", data, got, got, err, want, wantErr)
	}
	return err == nil
}

func TestDecoderAgreesWithEncodingJSON(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	const types, documents = 400, 100
	decoded := 0
	for range types {
		goType := randomType(r, r.IntN(4))
		for range documents {
			data, got := []byte(randomJSON(r, r.IntN(5))), reflect.New(goType).Interface()
			if !agree(t, data, got, gojson.Unmarshal(data, got)) {
				continue
			}
			decoded++
			if written, err := json.Marshal(got); err == nil {
				again := reflect.New(goType).Interface()
				agree(t, written, again, gojson.Unmarshal(written, again))
			}
		}
	}
	if decoded < types*documents/10 {
		t.Errorf("only %d documents fitted their type, which tests little but errors", decoded)
	}
}

func TestDecodedValuesShareNothingWithTheirInput(t *testing.T) {
	const document = `{"A": "tab\tbed", "S": "plain", "Next": {"Shadow": "\u00e9"}}`
	data := []byte(document)
	var got tangled
	err := Unmarshal(data, &got)
	if string(data) != document {
		t.Fatalf("the input, which other readers share, became %s", data)
	}
	clear(data)
	agree(t, []byte(document), &got, err)
}

func TestQuotedNumberMayHaveAPlusSign(t *testing.T) {
	var got tangled
	if err := Unmarshal([]byte(`{"q": "+12"}`), &got); err != nil || got.Quoted != 12 {
		t.Errorf("got %d, %v", got.Quoted, err)
	}
}

func TestStringOptionIsRefusedOnScalarsThatDecodeThemselves(t *testing.T) {
	for goType, refused := range map[reflect.Type]bool{
		reflect.TypeFor[currency](): true, reflect.TypeFor[*cents](): true, reflect.TypeFor[json.Number](): true,
		reflect.TypeFor[int64](): false, reflect.TypeFor[time.Time](): false,
	} {
		field := reflect.StructField{Name: "F", Type: goType, Tag: `json:"f,omitempty,string"`}
		if err := checkStringOption(field); (err != nil) != refused {
			t.Errorf("%s: %v", goType, err)
		}
		if err := checkStringOption(reflect.StructField{Name: "F", Type: goType, Tag: `json:"string"`}); err != nil {
			t.Errorf("%s without the option: %v", goType, err)
		}
	}
}
