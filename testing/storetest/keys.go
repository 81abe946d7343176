package storetest

import (
	"fmt"
	"slices"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
)

func keyCases() []testCase {
	return []testCase{
		{"RepeatReturnsFirstResult", repeatReturnsFirstResult},
		{"KeyReadsBack", keyReadsBack},
		{"KeyComesBeforeCondition", keyComesBeforeCondition},
		{"OnlyStoredEventsSpendKey", onlyStoredEventsSpendKey},
		{"FingerprintsMustNotContradict", fingerprintsMustNotContradict},
	}
}

func (p *probe) wantRepeat(request dcb.AppendRequest, first dcb.Result) {
	p.Helper()
	head := p.head()
	p.must("a repeat", checkRepeat(p.chain(request)[0], first))
	if p.head() != head {
		p.Fatalf("a repeat of key %q stored events", request.Key)
	}
	found, err := p.store.Lookup(p.ctx, request.Key, request.Fingerprint)
	p.must("Lookup", err)
	p.must("Lookup", checkRepeat(found, first))
}

func repeatReturnsFirstResult(p *probe) {
	elsewhere := event("Other")
	elsewhere.Stream = "another"
	for _, counts := range [][2]int{{1, 1}, {1, 3}, {3, 2}, {3, 1}, {12, 0}} {
		key := p.name(fmt.Sprintf("%d-then-%d", counts[0], counts[1]))
		first := p.accept(dcb.AppendRequest{Events: repeat(counts[0], event("E", p.tag("a"))), Key: key})
		p.add(event("Between"))
		p.wantRepeat(dcb.AppendRequest{Events: repeat(counts[1], elsewhere), Key: key}, first)
	}
}

func keyReadsBack(p *probe) {
	one, two := p.name("one"), p.name("two")
	p.accept(dcb.AppendRequest{Events: repeat(1, event("E")), Key: one})
	p.accept(dcb.AppendRequest{Events: repeat(2, event("E")), Key: two})
	p.add(event("E"), event("E"))
	var keys []string
	for _, record := range p.read(dcb.ReadRequest{Query: dcb.All(), After: p.start}) {
		keys = append(keys, record.Key)
	}
	if want := []string{one, two + "/1", two + "/2", "", ""}; !slices.Equal(keys, want) {
		p.Fatalf("the keys read back as %q, want %q", keys, want)
	}
	// A store may refuse these, but none is the key of an append.
	for _, key := range []string{"", two + "/1", p.name("t")} {
		if result, _ := p.store.Lookup(p.ctx, key, ""); !isZero(result) {
			p.Fatalf("Lookup(%q) found the append at %d", key, result.Position)
		}
	}
}

func keyComesBeforeCondition(p *probe) {
	claim := dcb.AppendRequest{
		Events: events(event("E", p.tag("a"))), Condition: unless(tagged(p.tag("a")), 0),
		Key: p.name("key"), Fingerprint: "first",
	}
	p.wantRepeat(claim, p.accept(claim))
	claim.Fingerprint = "second"
	p.refuse("a reused key with a failed condition", idempotency.ErrKeyReused, claim)
}

func onlyStoredEventsSpendKey(p *probe) {
	key := p.name("key")
	p.add(event("E", p.tag("a")))
	p.accept(dcb.AppendRequest{Key: key, Fingerprint: "empty"})
	p.refuse("a conflict", dcb.ErrConflict,
		dcb.AppendRequest{Events: events(event("E")), Key: key, Fingerprint: "conflicting", Condition: unless(tagged(p.tag("a")), 0)})
	if !isZero(p.lookup(key)) {
		p.Fatalf("a request that stored nothing spent its key")
	}
	p.accept(dcb.AppendRequest{Events: events(event("E")), Key: key, Fingerprint: "stored"})
}

func fingerprintsMustNotContradict(p *probe) {
	request := func(key string, fingerprint idempotency.Fingerprint) dcb.AppendRequest {
		return dcb.AppendRequest{Events: repeat(2, event("E")), Key: p.name(key), Fingerprint: fingerprint}
	}
	first := p.accept(request("with", "a"))
	p.wantRepeat(request("with", ""), first)
	p.refuse("another fingerprint", idempotency.ErrKeyReused, request("with", "A"))
	_, err := p.store.Lookup(p.ctx, p.name("with"), "A")
	p.wantError("Lookup with another fingerprint", err, idempotency.ErrKeyReused)
	p.wantRepeat(request("with", "a"), first)

	first = p.accept(request("without", ""))
	p.wantRepeat(request("without", "a"), first)
	p.wantRepeat(request("without", "b"), first)
}
