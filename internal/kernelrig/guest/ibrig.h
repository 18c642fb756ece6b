/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* frame_linux.go mirrors struct frame, struct identity and struct port_state. */
#include <linux/kfifo.h>
#include <linux/platform_device.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_verbs.h>

#define MAX_PORTS 8
#define PKEYS 4
#define CALL_TIMEOUT (30 * HZ)

enum kind {
	KIND_CREATE, /* from the process: data is a struct identity */
	KIND_CHANGED, /* from the process: ports must be queried again */
	KIND_PACKET, /* either way: data is a MAD on the wire */
	/* Calls. The process echoes the frame with the result in data. */
	KIND_QUERY, /* the result is a struct port_state */
	KIND_LOCAL, /* data is a MAD for the adapter itself, then its reply */
	KIND_IS_SM, /* data[0] is the new value of the IsSM capability */
};

struct frame {
	u8 kind, failed;
	u8 port, qp; /* a call has qp 0 if it comes from the SMI device */
	u32 tag;
	u32 remote_qp, flow_label;
	u16 lid, pkey_index;
	u8 sl, path_bits, hop_limit, traffic_class;
	union ib_gid gid; /* of the remote end; zero without a GRH */
	u8 data[IB_MGMT_MAD_SIZE];
};

struct identity {
	__be64 node_guid, system_guid;
	char name[16], smi_name[16], model[16], firmware[16];
	char description[IB_DEVICE_NODE_DESC_MAX];
	u8 ports, planes;
	u8 virtual; /* a virtual function has no queue pair 0, and requires a GRH */
};

struct port_state {
	union ib_gid gid;
	u32 capabilities;
	u16 lid, sm_lid, speed, pkeys[PKEYS];
	u8 state, phys_state, lmc, sm_sl, width;
};

struct outgoing {
	struct list_head node;
	struct frame frame;
};

struct call {
	struct list_head node;
	struct frame *frame;
	struct completion done;
};

struct adapter {
	struct identity id;
	struct platform_device *function; /* stands for the PCI function in sysfs */
	struct rig_device *dev;
	wait_queue_head_t readable;
	spinlock_t lock; /* guards the rest, and all queues of the adapter */
	struct list_head outgoing, calls;
	struct rig_qp *qp[2][MAX_PORTS + 1];
	struct port_state state[2][MAX_PORTS + 1]; /* as last queried */
	u32 queried[2][MAX_PORTS + 1], changes; /* a state holds while these are equal */
	u32 last_tag;
	bool closed;
};

struct rig_device { struct ib_device ib; struct adapter *adapter; };
struct rig_pd { struct ib_pd ib; };
struct rig_ah { struct ib_ah ib; struct rdma_ah_attr attr; };
struct rig_cq { struct ib_cq ib; DECLARE_KFIFO_PTR(done, struct ib_wc); bool armed; };
struct buffer { struct ib_cqe *cqe; struct ib_grh *grh; };
struct rig_qp { struct ib_qp ib; DECLARE_KFIFO_PTR(buffers, struct buffer); };

#define rig(type, p) container_of(p, struct rig_##type, ib)
#define adapter_of(ibdev) (rig(device, ibdev)->adapter)
#define is_smi(ibdev) ((ibdev)->type == RDMA_DEVICE_TYPE_SMI)

extern const struct ib_device_ops rig_queue_ops;
int enqueue(struct adapter *a, const struct frame *f);
void receive(struct adapter *a, const struct frame *f);
