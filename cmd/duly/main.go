// Command duly watches and operates a Duly deployment, through its store file or
// its console, and exports, imports, backs up, restores and verifies a store.
// docs/cli.md describes it.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"
)

// globals are the flags that may stand before or after any command.
type globals struct {
	DB        string `name:"db" placeholder:"FILE" xor:"source" help:"The store file, or a cluster node's folder. Safe while the app runs."`
	URL       string `name:"url" placeholder:"URL" xor:"source" help:"Where a console is mounted, such as https://bank.example/ops/."`
	TokenFile string `placeholder:"FILE" help:"A file that holds the console's token. Otherwise that is taken from $DULY_TOKEN."`
	JSON      bool   `name:"json" help:"Print JSON for scripts."`
}

type commandLine struct {
	Globals globals          `embed:""`
	Version kong.VersionFlag `help:"Print the version."`

	Status statusCommand `cmd:"" group:"Watch" help:"Show every processor, and what holds any of them up."`
	Events eventsCommand `cmd:"" group:"Watch" help:"List or follow events."`
	Todo   todoCommand   `cmd:"" group:"Watch" help:"List the items on to-do lists."`

	Stop     stopCommand     `cmd:"" group:"Instruct" help:"Park a processor on every instance."`
	Restart  restartCommand  `cmd:"" group:"Instruct" help:"${restartHelp}"`
	Skip     skipCommand     `cmd:"" group:"Instruct" help:"Pass for good over the event that a processor is stalled on."`
	Retry    retryCommand    `cmd:"" group:"Instruct" help:"${retryHelp}"`
	Cancel   cancelCommand   `cmd:"" group:"Instruct" help:"Close an open item of a managed list without another call."`
	Sweep    sweepCommand    `cmd:"" group:"Instruct" help:"Make a to-do list look at its waiting items now."`
	Rebuild  rebuildCommand  `cmd:"" group:"Instruct" help:"Fold a read model again from the start."`
	HandOver handOverCommand `cmd:"" group:"Instruct" help:"Move a processor to another instance."`

	Export  exportCommand  `cmd:"" group:"Keep" help:"Write every event to standard output as JSON Lines."`
	Import  importCommand  `cmd:"" group:"Keep" help:"Append the events of a JSON Lines file, creating the store if need be."`
	Backup  backupCommand  `cmd:"" group:"Keep" help:"Copy the store, with its keys and bookmarks, to a new file."`
	Restore restoreCommand `cmd:"" group:"Keep" help:"Verify a backup and make it the store at --db."`
	Verify  verifyCommand  `cmd:"" group:"Keep" help:"Check a store or a backup, and that its indexes agree with its events."`

	Cluster clusterCommand `cmd:"" group:"Cluster" help:"Look after a cluster's members and certificates."`
}

// longHelp holds the help that is too long for a struct tag, which cannot be broken into lines.
var longHelp = kong.Vars{
	"restartHelp": "End a processor's stop, its backoff, or a pause that the other system asked for.",
	"retryHelp":   "Make an abandoned or cancelled item of a managed list pending again, or all abandoned ones.",
	"statusHelp":  "Only items of this status: due or deferred, or a managed row's, such as abandoned or cancelled.",
	"byHelp":      "Who you are, for the record: by default $DULY_BY, or else your login or what the console makes of the token.",
	"toHelp": "The instance to prefer; any other by default. " +
		"The name is not checked: a wrong one leaves the processor idle for some seconds.",
}

// The environment is all that the program takes from its process.
type environment struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
	// terminal says that stderr is one.
	terminal bool
}

// An invocation is what every command is run with.
type invocation struct {
	globals
	environment
	progress *progress
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], environment{os.Stdin, os.Stdout, os.Stderr, os.Getenv, isTerminal(os.Stderr)}))
}

func run(ctx context.Context, args []string, env environment) int {
	var line commandLine
	answered := false // by --help or --version
	parser := kong.Must(&line,
		kong.Name("duly"), kong.Description("Watch, operate and back up a Duly deployment.\n\n"+exitCodesHelp),
		kong.Vars{"version": "duly " + version()}, longHelp, kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Writers(env.stdout, env.stderr), kong.Exit(func(int) { answered = true }),
		kong.BindTo(ctx, (*context.Context)(nil)))
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parsed, err := parser.Parse(args)
	if answered {
		return exitDone
	}
	in := &invocation{globals: line.Globals, environment: env, progress: newProgress(env)}
	if err != nil {
		err = usage("%v\nAdd --help to see the commands and their flags.", err)
	} else {
		err = parsed.Run(in)
	}
	in.progress.clear()
	code := exitCodeOf(ctx, err)
	if err != nil && code != exitClosedPipe {
		in.note("%s", err)
	}
	return code
}

// note tells the operator something beside the command's output.
func (in *invocation) note(format string, args ...any) {
	in.progress.clear()
	_, _ = fmt.Fprintln(in.stderr, "duly:", escapeLines(fmt.Sprintf(format, args...)))
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}
