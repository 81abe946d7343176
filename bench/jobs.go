package main

import (
	"context"
	"time"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
)

// Job ids are ULIDs, and so rise with time as River's do.
const jobEntity dcb.Entity[string] = "job"

type jobRequested struct {
	Job       string    `json:"job"`
	NotBefore time.Time `json:"notBefore,omitzero"`
}

type jobDone struct {
	Job string `json:"job"`
}

const typeJobDone = "JobDone"

func (jobRequested) EventType() string { return "JobRequested" }
func (jobDone) EventType() string      { return typeJobDone }
func (e jobRequested) Tags() []dcb.Tag { return []dcb.Tag{jobEntity.Tag(e.Job)} }
func (e jobDone) Tags() []dcb.Tag      { return []dcb.Tag{jobEntity.Tag(e.Job)} }

func readyJob(int) dcb.Payload { return jobRequested{Job: newID()} }

func deferredJob(int) dcb.Payload {
	return jobRequested{Job: newID(), NotBefore: time.Now().AddDate(10, 0, 0).UTC()}
}

// A job has no value, so that all it weighs is the queue's own.
type (
	jobQueue   = automation.Queue[string, struct{}]
	jobList    = automation.QueueList[string, struct{}]
	job        = automation.Item[string, struct{}]
	jobHandler = func(context.Context, *automation.Writer, job) error
)

var jobsFold = dcb.NewFold(
	on(func(q *jobQueue, e jobRequested) { q.AddAt(e.Job, struct{}{}, e.NotBefore) }),
	on(func(q *jobQueue, e jobDone) { q.Remove(e.Job) }),
)

func newJobs(name string, handle jobHandler) *automation.Automation[string, struct{}] {
	return automation.New(name, automation.NewTodoList(name+"List", jobsFold), handle)
}

func finishJob(ctx context.Context, w *automation.Writer, item job) error {
	_, err := w.Raise(ctx, jobDone{item.ID}, item.Key("done"))
	return err
}

func finishJobAsync(ctx context.Context, w *automation.Writer, item job) error {
	return w.RaiseAsync(ctx, jobDone{item.ID}, item.Key("done"))
}

// backlog returns the length of a list that has read the whole log.
func backlog(ctx context.Context, s *store, list *jobList) (int, error) {
	head, err := s.Head(ctx)
	if err != nil {
		return 0, err
	}
	due, err := list.Due(ctx, automation.DueRequest{Position: head, Now: time.Now(), Limit: 1})
	return due.Backlog, err
}
