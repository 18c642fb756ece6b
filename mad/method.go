package mad

import (
	"fmt"

	"github.com/go-infiniband/ib/internal/wire"
)

// A Method is the operation that a MAD asks for or answers.
type Method uint8

// The methods that start an exchange. The last four belong to [ClassSA].
const (
	MethodGet           Method = 0x01
	MethodSet           Method = 0x02
	MethodSend          Method = 0x03
	MethodTrap          Method = 0x05
	MethodReport        Method = 0x06
	MethodGetTable      Method = 0x12
	MethodGetTraceTable Method = 0x13
	MethodGetMulti      Method = 0x14
	MethodDelete        Method = 0x15
)

const (
	methodTrapRepress Method = wire.MethodTrapRepress
	responseBit       Method = wire.ResponseBit
)

// IsResponse reports whether m answers another method.
func (m Method) IsResponse() bool { return m&responseBit != 0 || m == methodTrapRepress }

// Response returns the method that answers m.
func (m Method) Response() Method {
	switch m {
	case MethodSet:
		m = MethodGet
	case MethodGetTraceTable:
		m = MethodGetTable
	case MethodTrap:
		return methodTrapRepress
	}
	return m | responseBit
}

// isTable reports whether m is answered by any number of records.
func (m Method) isTable() bool {
	return m == MethodGetTable || m == MethodGetTraceTable || m == MethodGetMulti
}

// changes reports whether m may alter its receiver, as a vendor's own method may.
func (m Method) changes() bool {
	return m != MethodGet && m != MethodTrap && m != MethodReport && !m.isTable()
}

// isOneWay reports whether the sender of m does not wait for an answer.
func (m Method) isOneWay() bool { return m == MethodSend || m == MethodTrap }

// String returns the specification's name for m.
func (m Method) String() string {
	switch m {
	case MethodGet:
		return "Get"
	case MethodSet:
		return "Set"
	case MethodSend:
		return "Send"
	case MethodTrap:
		return "Trap"
	case MethodReport:
		return "Report"
	case methodTrapRepress:
		return "TrapRepress"
	case MethodGetTable:
		return "GetTable"
	case MethodGetTraceTable:
		return "GetTraceTable"
	case MethodGetMulti:
		return "GetMulti"
	case MethodDelete:
		return "Delete"
	}
	if m&responseBit != 0 {
		return (m &^ responseBit).String() + "Resp"
	}
	return fmt.Sprintf("Method(0x%02x)", uint8(m))
}
