// Package duly builds applications that act by themselves and never lose or
// repeat a result, such as those that move money, ship orders or send mail. It
// is a library: the data is in a SQLite file, and there is no server to run.
//
// # Events and commands
//
// Everything that happens is stored as an event in one append-only log. An event
// is a Go type with an EventType method. Its tags say what it is about, such as
// one account. A command is a Go type with an Execute method, which loads the
// events that it needs, and then either raises new events or rejects the request.
// If what it loaded changes before its events are stored, it decides again. This
// is called a dynamic consistency boundary, and package [dcb] declares both.
//
// # Acting on events
//
// A read model folds events into state that can be queried, in memory (package
// readmodel) or in SQL tables (package readmodel/sqlmodel). A policy answers each
// event with a command, in order (package policy). An automation works through a
// to-do list, where one event puts an item on and another takes it off (package
// automation). Use an automation for work that calls another system.
//
// Each policy and automation runs on one instance at a time, the one that holds
// its lease. After a crash, an unfinished item is handled again. So a handler
// derives an idempotency key from its item, and gives it both to the other system
// and to the write of its result. The repeat then has no second effect.
//
// # Running an app
//
// Open a [Backend], with package dcb/sqlite for one machine or leader/cluster for
// several. Write a [Feature] that adds your read models, policies and automations,
// and pass both to [Build], which reports every mistake in the wiring at once. A
// feature asks for an outside service with [Port], and [Bind] supplies it.
//
// [App.Start] sets the policies and automations to work. [App.Execute] runs a
// command, and returns once its events are durable. [App.Statuses] shows how the
// work is going, and [App.Instruct] lets an operator step in. To shut down, call
// [App.Stop], and then close the backend.
//
// The folder examples/quickstart holds a complete program to start from. Package
// testing/dulytest tests each part in given-when-then style, crashes included.
package duly
