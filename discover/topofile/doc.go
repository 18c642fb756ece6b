// Package topofile moves fabrics to and from files.
//
// [Read] recognises and reads every format that holds a whole fabric:
//
//   - ibnetdiscover's text, with or without --full, which [WriteText] writes;
//   - the port list of ibnetdiscover --ports, which [WritePorts] writes;
//   - rdma-core's binary cache, which [WriteCache] writes;
//   - a versioned JSON snapshot, which [WriteSnapshot] writes. It alone loses nothing;
//   - ibsim's net files, with or without GUIDs;
//   - ibdiagnet's ibdiagnet2.db_csv, of which [ReadEvidence] also gives the counters,
//     the firmware and the subnet managers.
//
// [WriteDOT] and [WriteSlurm] export a fabric to Graphviz and Slurm, and [Save]
// puts any of these in a file atomically. [Load] reads a fabric from a file. No
// management key is written, or kept of what is read.
//
// [ReadPlan] reads a cabling plan and [ReadNameMap] a node-name map. [ReadRoutes] and
// [ReadRoutesFS] read the forwarding tables that ibroute and dump_fts print.
//
// # Untidy files
//
// The readers take UTF-8 text as people save it: with any line ending, a
// byte-order mark, tabs expanded or deleted, and shell prompts, terminal codes
// or standard error mixed in. When a file is an excerpt, is damaged or
// contradicts itself, they return what is certain beside a
// [*discover.PartialError], with a [Problem] for each of the other lines. With
// any other error they return nothing.
//
// # Partial scans
//
// Every format that is both read and written keeps a fabric's holes, so a partial scan is
// still partial when it is read back.
package topofile
