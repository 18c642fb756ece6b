package mlx

import (
	"bytes"
	"math"
	"time"

	"github.com/go-infiniband/ib/internal/enum"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/umad"
)

// cString returns the text before the first NUL, trimmed and safe to print.
func cString(b []byte) string {
	before, _, _ := bytes.Cut(b, []byte{0})
	return text.Escape(string(bytes.Trim(before, " \r\n")))
}

// padded is cString for a text that may have NULs in front.
func padded(b []byte) string { return cString(bytes.TrimLeft(b, "\x00")) }

func milliseconds(n uint64) time.Duration {
	return time.Duration(min(n, math.MaxInt64/uint64(time.Millisecond))) * time.Millisecond
}

// physState converts the state of the firmware's port manager.
func physState(manager uint8) umad.PhysState {
	switch manager {
	case 0:
		return umad.PhysDisabled
	case 2:
		return umad.PhysPolling
	case 3, 5:
		return umad.PhysLinkUp
	case 6:
		return umad.PhysSleep
	}
	return umad.PhysTraining
}

func fecName(mode uint16) string {
	const rs544, plr = "RS(544,514)", " with retransmission"
	return enum.Name(mode, "none", "fire code", "RS(528,514)", "RS(271,257)", rs544, "RS(546,516)"+plr, rs544, rs544,
		"RS(546,516)"+plr, "RS(272,258)", "RS(272,258)", rs544+plr, rs544+plr, "RS(271,257)"+plr, "RS(272,258)"+plr,
		"RS(272,258)"+plr, "RS"+plr, "RS"+plr, "RS"+plr)
}

func moduleType(code uint8) ModuleType {
	switch code {
	case 1:
		return ActiveCable
	case 2:
		return Transceiver
	case 3:
		return CopperCable
	case 6, 7, 8:
		return CoPackaged
	}
	return UnknownModule
}

func formName(code uint8) string {
	return enum.Name(code, "QSFP28", "QSFP+", "SFP", "QSFP to SFP adapter", "backplane", "SFP-DD", "QSFP-DD", "QSFP (CMIS)", "OSFP", "", "DSFP")
}

func downReason(code uint8) Reason {
	names := [...]string{
		0: "none", 1: "unknown", 2: "too many errors", 3: "lost block lock", 4: "lost lane alignment", 5: "lost FEC sync",
		6: "lost PLL lock", 7: "a queue overflowed", 8: "false skip", 9: "too many minor errors", 10: "retransmission timed out",
		11: "heartbeat errors", 12: "credit watchdog", 13: "link integrity errors", 14: "buffer overrun",
		15: "a command out of band", 16: "a command out of band, with many errors",
		17: "a command in band", 18: "a command in band, with many errors",
		20: "remote fault", 21: "the peer began to train", 22: "a management command", 23: "the cable was unplugged",
		24: "the cable could not be read", 25: "the module overheated", 26: "the module's current", 27: "the power budget",
		28: "fast recovery from raw errors", 29: "fast recovery from effective errors", 30: "fast recovery from symbol errors",
		31: "fast recovery by the credit watchdog", 32: "the peer went to sleep", 33: "the peer was disabled",
		34: "the peer was disabled and locked", 35: "the peer overheated", 36: "the peer was forced down", 37: "the peer was reset",
		38: "a reset", 39: "fast recovery from retransmissions", 40: "forced down by the hardware",
		43: "too many recoveries", 45: "too much bandwidth lost", 47: "too many symbol errors",
	}
	return Reason{Code: uint16(code), Text: enum.Name(code, names[:]...)}
}
