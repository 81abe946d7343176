package formats

import (
	"bytes"
	"regexp"
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

// systemTypes are all the types of event that Duly itself stores.
var systemTypes = []string{
	"duly.Instruction", "duly.ScheduleAdvanced", "duly.ListStarted", "duly.ListExtended",
	"duly.ItemAttempted", "duly.ItemAnswered", "duly.ItemFailed", "duly.ItemCompleted", "duly.ItemAbandoned", "duly.ItemResolvedEarly",
}

func checkSystemTypes(t *testing.T, store dcb.Store) {
	for _, name := range systemTypes {
		if len(read(t, store, dcb.Query{{Types: []string{name}}})) == 0 {
			t.Errorf("the fixture has no %s", name)
		}
	}
}

var jsonField = regexp.MustCompile(`"\w+":`)

// checkFieldNames compares a processor's oldest event of each type with the
// newest, which this build wrote. It guards fields that the scene never reads.
func checkFieldNames(t *testing.T, store dcb.Store, processor string, types ...string) {
	for _, name := range types {
		records := read(t, store, dcb.Query{{Types: []string{name}, Tags: []dcb.Tag{ops.Processor.Tag(processor)}}})
		for _, field := range jsonField.FindAll(records[0].Data, -1) {
			if newest := records[len(records)-1].Data; !bytes.Contains(newest, field) {
				t.Errorf("%s has lost the field %s %s", name, field, newest)
			}
		}
	}
}
