package umad_test

import (
	"encoding/json"
	"io/fs"
	"regexp"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/umad"
)

func TestJSONOfDevicesAndPorts(t *testing.T) {
	const port = `"NodeType":"unknown(0)","NodeGUID":"0x0000000000000000","GUID":"0x0000000000000000","GID":"::","LinkLayer":"",` +
		`"State":"Active","PhysState":"LinkUp","LID":0,"LMC":0,"SMLID":0,"SMSL":0,"CapabilityMask":"0x00000000",`
	sdr := umad.Rate{Gbps: 10, Lanes: 4, Speed: "SDR"}
	for want, v := range map[string]any{
		`{"Name":"a\"","NodeType":"unknown(0)","NodeGUID":"0x0000000000000000","SystemImageGUID":"0x0000000000000000",` +
			`"Description":"","Firmware":"","Model":"","Hardware":"","BoardID":"",` +
			`"PCIAddress":"","VirtualFunction":false,"NUMANode":0,"NetDevices":[],"SMI":false,"Ports":[]}`: umad.Device{Name: `a"`},
		`{"Device":"","Number":0,` + port + `"Rate":{"Gbps":10,"Lanes":4,"Speed":"SDR"}}`: umad.Port{
			State: umad.StateActive, PhysState: umad.PhysLinkUp, Rate: sdr, ReportedRate: sdr,
		},
		`{"Device":"","Number":0,"UMAD":"umad1",` + port + `"Rate":null,"ReportedRate":{"Gbps":10,"Lanes":4,"Speed":"SDR"},` +
			`"Absent":{"rate":"file does not exist"}}`: umad.Port{
			UMAD: "umad1", State: umad.StateActive, PhysState: umad.PhysLinkUp, ReportedRate: sdr, Absent: umad.Absent{umad.FileRate: fs.ErrNotExist},
		},
	} {
		if got, err := json.Marshal(v); err != nil || string(got) != want {
			t.Errorf("got  %s, %v\nwant %s", got, err, want)
		}
	}
}

func TestAnAbsentFileIsNullInItsOwnFields(t *testing.T) {
	null := regexp.MustCompile(`"(\w+)":null`)
	for file, want := range map[umad.File]string{
		umad.FileNodeType: "NodeType NodeType", umad.FileNodeGUID: "NodeGUID NodeGUID", umad.FileSystemImageGUID: "SystemImageGUID",
		umad.FileDescription: "Description", umad.FileFirmware: "Firmware", umad.FileModel: "Model",
		umad.FileHardware: "Hardware", umad.FileBoardID: "BoardID", umad.FilePorts: "SMI Ports",
		umad.FilePCI: "PCIAddress VirtualFunction", umad.FileNUMANode: "NUMANode", umad.FileNetDevices: "NetDevices",
		umad.FileGID: "GUID GID", umad.FileLinkLayer: "LinkLayer", umad.FileState: "State", umad.FilePhysState: "PhysState",
		umad.FileLID: "LID", umad.FileLMC: "LMC", umad.FileSMLID: "SMLID", umad.FileSMSL: "SMSL",
		umad.FileCapabilityMask: "CapabilityMask", umad.FileRate: "Rate", "": "",
	} {
		absent := umad.Absent{file: fs.ErrNotExist}
		data, err := json.Marshal([]any{umad.Device{Absent: absent}, umad.Port{Absent: absent}})
		var got []string
		for _, m := range null.FindAllStringSubmatch(string(data), -1) {
			got = append(got, m[1])
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("without %q, these are null: %v (%v), want %s", file, got, err, want)
		}
	}
}
