package dulytest_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/duly-go/duly/dcb"
)

// Commands for the published DCB examples.

const (
	course  = dcb.Entity[string]("course")
	student = dcb.Entity[string]("student")
	invoice = dcb.Entity[string]("invoice")
	order   = dcb.Entity[string]("order")
	token   = dcb.Entity[string]("idempotency")

	maxCourses = 5
)

var (
	errCourseTaken    = errors.New("the course id is taken")
	errNoCourse       = errors.New("there is no such course")
	errCourseFull     = errors.New("the course has no seat left")
	errSubscribed     = errors.New("the student has a seat already")
	errTooManyCourses = errors.New("the student is at the limit of courses")
	errTokenUsed      = errors.New("the token was used before")
)

type (
	CourseDefined struct {
		Course   string `json:"courseId"`
		Capacity int    `json:"capacity"`
	}
	CapacityChanged struct {
		Course   string `json:"courseId"`
		Capacity int    `json:"newCapacity"`
	}
	Subscribed struct {
		Student string `json:"studentId"`
		Course  string `json:"courseId"`
	}
	InvoiceCreated struct {
		Number  int             `json:"invoiceNumber"`
		Content json.RawMessage `json:"invoiceData"`
	}
	OrderPlaced struct {
		Order string `json:"orderId"`
		Token string `json:"idempotencyToken"`
	}

	DefineCourse   CourseDefined
	ChangeCapacity CapacityChanged
	Subscribe      Subscribed
	CreateInvoice  InvoiceCreated
	PlaceOrder     OrderPlaced
)

func (CourseDefined) EventType() string   { return "CourseDefined" }
func (CapacityChanged) EventType() string { return "CourseCapacityChanged" }
func (Subscribed) EventType() string      { return "StudentSubscribedToCourse" }
func (InvoiceCreated) EventType() string  { return "InvoiceCreated" }
func (OrderPlaced) EventType() string     { return "OrderPlaced" }

type seats struct {
	defined  bool
	capacity int
	students []string
}

var courseSeats = dcb.NewFold(
	dcb.On(func(s *seats, e dcb.Event[CourseDefined]) { s.defined, s.capacity = true, e.Data.Capacity }),
	dcb.On(func(s *seats, e dcb.Event[CapacityChanged]) { s.capacity = e.Data.Capacity }),
	dcb.On(func(s *seats, e dcb.Event[Subscribed]) { s.students = append(s.students, e.Data.Student) }),
)

var subscriptions = dcb.NewFold(dcb.On(func(count *int, _ dcb.Event[Subscribed]) { *count++ }))

func (c DefineCourse) Execute(ctx context.Context, d *dcb.Decision) error {
	_, taken, err := dcb.Last[CourseDefined](ctx, d, course.Tag(c.Course))
	if taken {
		return dcb.Reject("%w", errCourseTaken)
	}
	d.Raise(CourseDefined(c), course.Tag(c.Course))
	return err
}

func (c ChangeCapacity) Execute(ctx context.Context, d *dcb.Decision) error {
	_, defined, err := dcb.Last[CourseDefined](ctx, d, course.Tag(c.Course))
	if err == nil && !defined {
		return dcb.Reject("%w", errNoCourse)
	}
	d.Raise(CapacityChanged(c), course.Tag(c.Course))
	return err
}

func (c Subscribe) Execute(ctx context.Context, d *dcb.Decision) error {
	seats, err := courseSeats.Load(ctx, d, course.Tag(c.Course))
	if err != nil {
		return err
	}
	joined, err := subscriptions.Load(ctx, d, student.Tag(c.Student))
	switch {
	case err != nil:
		return err
	case !seats.defined:
		return dcb.Reject("%w", errNoCourse)
	case len(seats.students) >= seats.capacity:
		return dcb.Reject("%w", errCourseFull)
	case slices.Contains(seats.students, c.Student):
		return dcb.Reject("%w", errSubscribed)
	case joined >= maxCourses:
		return dcb.Reject("%w", errTooManyCourses)
	}
	d.Raise(Subscribed(c), course.Tag(c.Course), student.Tag(c.Student))
	return nil
}

func (c CreateInvoice) Execute(ctx context.Context, d *dcb.Decision) error {
	last, _, err := dcb.Last[InvoiceCreated](ctx, d)
	c.Number = last.Data.Number + 1
	d.Raise(InvoiceCreated(c), invoice.Tag(strconv.Itoa(c.Number)))
	return err
}

func (c PlaceOrder) Execute(ctx context.Context, d *dcb.Decision) error {
	_, used, err := dcb.Last[OrderPlaced](ctx, d, token.Tag(c.Token))
	if used {
		return dcb.Reject("%w", errTokenUsed)
	}
	d.Raise(OrderPlaced(c), order.Tag(c.Order), token.Tag(c.Token))
	return err
}
