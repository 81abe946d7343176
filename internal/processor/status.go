package processor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader"
	"github.com/duly-go/duly/ops"
)

const defaultItemsPerPage = 100

// localStatus is what this instance knows by itself.
func (w *Worker) localStatus() ops.Status {
	w.mu.Lock()
	status := w.status
	w.mu.Unlock()
	w.describe(&status)
	if status.Leader {
		status.Holder = w.runtime.Instance
	}
	if w.Inspect != nil {
		w.Inspect(&status)
	}
	return status
}

func (w *Worker) describe(status *ops.Status) {
	status.Name, status.Kind, status.Leased, status.Settings = w.Name, w.Kind, w.Leased, maps.Clone(w.Settings)
	status.Instructions = append([]ops.Action{ops.Stop, ops.Restart}, w.Actions...)
	if w.Leased {
		status.Instructions = append(status.Instructions, ops.HandOver)
	}
}

// Statuses describes this instance's processors, and the leased ones that only
// other builds have, by name. It needs no quorum.
func (r *Runtime) Statuses(ctx context.Context) ([]ops.Status, error) {
	reports, err := r.reports(ctx)
	if err != nil {
		return nil, err
	}
	statuses := make([]ops.Status, 0, len(reports))
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		status, err := r.complete(ctx, reports[name])
		if err != nil {
			return nil, err
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

// Status describes one processor.
func (r *Runtime) Status(ctx context.Context, name string) (ops.Status, error) {
	found, err := r.reportOf(ctx, name)
	if err != nil {
		return ops.Status{}, err
	}
	return r.complete(ctx, found)
}

func (r *Runtime) reportOf(ctx context.Context, name string) (report, error) {
	reports, err := r.reports(ctx)
	if err != nil {
		return report{}, err
	}
	found, ok := reports[name]
	if !ok {
		return report{}, fmt.Errorf("%w: %.200q is not one of %q", ops.ErrUnknownProcessor, name, slices.Sorted(maps.Keys(reports)))
	}
	return found, nil
}

// reports returns the best account of each processor: this instance's own if it
// runs it, and otherwise the holder's.
func (r *Runtime) reports(ctx context.Context) (map[string]report, error) {
	holders, err := r.Elector.Holders(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the lease holders: %w", err)
	}
	reports := map[string]report{}
	for _, w := range r.workers {
		if !w.Companion {
			reports[w.Name] = report{Status: w.localStatus(), Query: w.Query}
		}
	}
	for _, holder := range holders {
		if local, known := reports[holder.Lease]; !known || !local.Status.Leader && local.Status.Leased {
			reports[holder.Lease] = prefer(holder, local, known)
		}
	}
	return reports, nil
}

func prefer(holder leader.Holder, local report, known bool) report {
	remote := decodeReport(holder)
	// With no holder, a local failure says why this instance cannot become one.
	if known && (remote.Status.Kind == "" || holder.Instance == "" && local.Status.ConsecutiveFailedBatches > 0) {
		remote = local
	}
	remote.Status.Holder = holder.Instance
	return remote
}

// complete adds what the log says: the instructions, and what is yet to be read.
func (r *Runtime) complete(ctx context.Context, known report) (ops.Status, error) {
	status := known.Status
	head, err := r.Store.Wait(ctx, -1)
	if err != nil {
		return status, err
	}
	instructions, err := r.instructionsFor(ctx, status.Name, head)
	if err != nil {
		return status, err
	}
	status.StoppedBy, status.StalledOn = instructions.Stoppage, cmp.Or(instructions.stoppedOn, status.StalledOn)
	if instructions.Skips(status.StalledOn) {
		status.StalledOn = ""
	}
	if status.Holder == "" { // the last report may be that of a process that has died
		status.CallsInFlight, status.CallsOverdue, status.OldestCall, status.Waiting = 0, 0, nil, nil
	}
	switch {
	case status.StoppedBy != nil:
		status.State = ops.StateStopped
	case status.Holder == "":
		status.State = ops.StateUnassigned
	case status.ConsecutiveFailedBatches > 0:
		status.State = ops.StateFailing
	default:
		status.State = ops.StateRunning
	}
	return status, r.measureLag(ctx, &status, known.Query, head)
}

// measureLag counts from the first event that concerns the processor, since it
// is not woken for the others.
func (r *Runtime) measureLag(ctx context.Context, status *ops.Status, query dcb.Query, head dcb.Position) error {
	if len(query) == 0 || status.Position >= head {
		status.Position = max(status.Position, head)
		return nil
	}
	page, err := r.Store.Read(ctx, dcb.ReadRequest{Query: query, After: status.Position, UpTo: head, Limit: 1})
	if err != nil {
		return err
	}
	status.Position = head
	if len(page.Records) > 0 {
		unread := page.Records[0]
		status.Position = unread.Position - 1
		if status.BacklogSince.IsZero() {
			status.BacklogSince = unread.Time
		}
	}
	status.Lag = int64(head - status.Position)
	return nil
}

func (r *Runtime) instructionsFor(ctx context.Context, name string, head dcb.Position) (*Instructions, error) {
	if w := r.Worker(name); w != nil {
		return w.Instructions(ctx, head)
	}
	instructions := &Instructions{}
	for record, err := range dcb.ReadAll(ctx, r.Store, dcb.ReadRequest{Query: instructionsOf(name)}) {
		if err != nil {
			return nil, err
		}
		instructions.apply(record)
	}
	return instructions, nil
}

// Items lists a to-do list: all of one that this instance has, and otherwise
// the front that its holder reported.
func (r *Runtime) Items(ctx context.Context, request ops.ItemsRequest) (ops.ItemsPage, error) {
	if request.Limit < 0 || request.Limit > ops.MaxItemsPerPage {
		return ops.ItemsPage{}, fmt.Errorf("%w: a page holds 1 to %d items, not %d", dcb.ErrInvalid, ops.MaxItemsPerPage, request.Limit)
	}
	request.Limit = cmp.Or(request.Limit, defaultItemsPerPage)
	if w := r.Worker(request.Processor); w != nil && w.Items != nil {
		return w.Items(ctx, request)
	}
	found, err := r.reportOf(ctx, request.Processor)
	if err != nil {
		return ops.ItemsPage{}, err
	}
	if found.Items == nil {
		return ops.ItemsPage{}, fmt.Errorf(
			"%w: %q shows no to-do list: name an automation or a managed list",
			dcb.ErrInvalid,
			request.Processor,
		)
	}
	page := *found.Items
	page.Items = slices.DeleteFunc(page.Items, func(item ops.Item) bool { return request.Status != "" && item.Status != request.Status })
	if len(page.Items) > request.Limit {
		page.Items, page.Partial = page.Items[:request.Limit], true
	}
	return page, nil
}
