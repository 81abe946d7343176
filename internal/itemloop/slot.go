package itemloop

import (
	"encoding/binary"
	"time"
)

// A slot is a queue's key for an item with a due time: 16 bytes that sort by time
// and then by sequence. It has 5 bytes of seconds, 4 of nanoseconds and 7 of
// sequence, so "the year 9999" works as a due time.
const slotSeconds = 1 << 39 // either side of 1970

// A Place says where an entry stands in its [Queue].
type Place struct {
	// Sequence counts the entries in the order they were added, from 1.
	Sequence uint64
	// Slot is the entry's key among those with a due time, or empty.
	Slot string
}

// PlaceAt returns the place of an entry. The zero time makes it due at once.
func PlaceAt(sequence uint64, due time.Time) Place { return Place{sequence, slotAt(due, sequence)} }

func slotAt(due time.Time, sequence uint64) string {
	if due.IsZero() {
		return ""
	}
	seconds := uint64(min(max(due.Unix(), -slotSeconds), slotSeconds-1) + slotSeconds)
	nanos := uint64(due.Nanosecond())
	slot := binary.BigEndian.AppendUint64(make([]byte, 0, 16), seconds<<24|nanos>>8)
	return string(binary.BigEndian.AppendUint64(slot, nanos<<56|sequence))
}

// slotAfter returns the first slot that is not due at the given time.
func slotAfter(now time.Time) string { return slotAt(now.Add(time.Nanosecond), 0) }

// DueAt returns the due time, or zero.
func (p Place) DueAt() time.Time {
	slot := p.Slot
	if slot == "" {
		return time.Time{}
	}
	high := binary.BigEndian.Uint64([]byte(slot[:8]))
	return time.Unix(int64(high>>24)-slotSeconds, int64(high&(1<<24-1))<<8|int64(slot[8])).UTC()
}
