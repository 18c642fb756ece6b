// Package capture records what a program exchanges with a fabric, and plays it
// back without the fabric.
//
// A [Recorder] stands around a [umad.Host]. It writes every MAD, and whatever is
// read from sysfs, to a pcapng file that Wireshark dissects. Management keys are
// replaced by zeros. A [Replay] is a [umad.Host] that answers from such a file, so
// the recorded program gets the results that it got then.
//
// docs/hardware.md says what a capture holds, and gives its format.
package capture
