package automation

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func ids[K ID, V any](items func(func(Item[K, V]) bool)) (ids []K) {
	for item := range items {
		ids = append(ids, item.ID)
	}
	return ids
}

func TestQueueOrder(t *testing.T) {
	now := time.Now()
	var q Queue[string, int]
	q.Add("deferred", 1)
	q.Add("a", 1)
	q.AddAt("second deadline", 1, now.Add(3*time.Hour))
	q.AddAt("first deadline", 1, now.Add(2*time.Hour))
	q.AddAt("never", 1, time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))
	q.Add("b", 1)
	q.Add("a", 2)
	q.Defer("deferred", now.Add(time.Hour))
	for hours, want := range [][]string{
		{"a", "b"},
		{"deferred", "a", "b"},
		{"deferred", "a", "first deadline", "b"},
		{"deferred", "a", "first deadline", "second deadline", "b"},
	} {
		if got := ids(q.due(now.Add(time.Duration(hours) * time.Hour))); !slices.Equal(got, want) {
			t.Errorf("after %d hours: %q, want %q", hours, got, want)
		}
	}
	if item, _ := q.Get("a"); item.Value != 1 {
		t.Errorf("adding an id again replaced its value with %d", item.Value)
	}
}

func TestQueueAndItsClonesAgreeWithAPlainMap(t *testing.T) {
	type plain struct{ value, due int }
	at := func(second int) time.Time {
		if second == 0 {
			return time.Time{}
		}
		return time.Unix(int64(second)-5, int64(second)*99_999_999) // around 1970, where the sign changes
	}
	random := rand.New(rand.NewPCG(1, 2))
	var (
		q      Queue[int, int]
		model  = map[int]plain{}
		checks []func()
	)
	for step := range 5000 {
		id, due := random.IntN(200), random.IntN(10)
		old, known := model[id]
		switch random.IntN(5) {
		case 0, 1:
			if q.AddAt(id, step, at(due)); !known {
				model[id] = plain{step, due}
			}
		case 2:
			if q.Defer(id, at(due)); known {
				model[id] = plain{old.value, due}
			}
		case 3:
			if q.Update(id, func(v *int) { *v++ }); known {
				model[id] = plain{old.value + 1, old.due}
			}
		default:
			q.Remove(id)
			delete(model, id)
		}
		if step%100 == 0 {
			clone, want, now := q.Clone(), maps.Clone(model), 1+random.IntN(9)
			checks = append(checks, func() {
				for due, items := range map[bool][]Item[int, int]{
					true: slices.Collect(clone.due(at(now))), false: slices.Collect(clone.deferred(at(now))),
				} {
					for _, item := range items {
						if p, ok := want[item.ID]; !ok || p.value != item.Value || !item.DueAt.Equal(at(p.due)) || due != (p.due <= now) {
							t.Fatalf("step %d: %+v is listed with due=%t at second %d, want %+v", step, item, due, now, p)
						}
						delete(want, item.ID)
					}
				}
				if len(want) > 0 {
					t.Fatalf("step %d: missing %v", step, want)
				}
			})
		}
	}
	for _, check := range checks {
		check()
	}
}

type notes struct{ lines []string }

func (n notes) Clone() notes { return notes{slices.Clone(n.lines)} }

func TestUpdateClonesAValueThatCanBe(t *testing.T) {
	var q Queue[int, notes]
	q.Add(1, notes{[]string{"old"}})
	published := q.Clone()
	q.Update(1, func(n *notes) { n.lines[0] = "new" })
	if item, _ := published.Get(1); item.Value.lines[0] != "old" {
		t.Error("an update reached the published queue")
	}
}

type prettyID int64

func (id prettyID) String() string { return fmt.Sprintf("#%d", int64(id)) }

func TestAKeyDoesNotDependOnHowItsIDPrints(t *testing.T) {
	if got := (Item[prettyID, int]{ID: 7, Event: "E"}).Key("paid").String(); got != "paid:7@E" {
		t.Errorf("key is %q", got)
	}
}

func BenchmarkQueue(b *testing.B) {
	for _, deferred := range []int{0, 1_000_000} {
		b.Run(fmt.Sprint(deferred, " deferred"), func(b *testing.B) {
			now := time.Now()
			var q Queue[int, int]
			for id := range deferred {
				q.AddAt(id, 0, now.Add(time.Hour))
			}
			for b.Loop() {
				q.Add(-1, 0)
				q.Remove(ids(q.due(now))[0])
			}
		})
	}
}
