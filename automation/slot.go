package automation

import (
	"encoding/binary"
	"time"
)

// A slot is a queue's key for an item with a due time: 16 bytes that sort by time
// and then by sequence. It has 5 bytes of seconds, 4 of nanoseconds and 7 of
// sequence, so "the year 9999" works as a due time.
const slotSeconds = 1 << 39 // either side of 1970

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

func dueOf(slot string) time.Time {
	if slot == "" {
		return time.Time{}
	}
	high := binary.BigEndian.Uint64([]byte(slot[:8]))
	return time.Unix(int64(high>>24)-slotSeconds, int64(high&(1<<24-1))<<8|int64(slot[8])).UTC()
}
