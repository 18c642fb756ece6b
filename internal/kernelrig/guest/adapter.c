// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * A test driver for a virtual machine. Never load it on a real one.
 *
 * Each open file of /dev/ibrig is one InfiniBand adapter. The process that
 * holds the file is the adapter's cable and its firmware: it reads the MADs
 * that ib_mad sends, writes those that arrive, and answers the calls that a
 * real driver would make to its device. Closing the file removes the adapter.
 */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <rdma/ib_smi.h>

#include "ibrig.h"

/* Sends f to the process and waits for it to come back. */
static int call(struct ib_device *dev, u32 port, struct frame *f)
{
	struct adapter *a = adapter_of(dev);
	struct call c = { .frame = f };
	int err;

	init_completion(&c.done);
	f->port = port;
	f->qp = !is_smi(dev);
	f->failed = true;
	scoped_guard(spinlock_irqsave, &a->lock) {
		f->tag = ++a->last_tag;
		err = a->closed ? -ENODEV : enqueue(a, f);
		if (err)
			return err;
		list_add_tail(&c.node, &a->calls);
	}
	wait_for_completion_killable_timeout(&c.done, CALL_TIMEOUT);
	guard(spinlock_irqsave)(&a->lock);
	list_del(&c.node);
	return f->failed ? -EIO : 0;
}

/* rdma-core reads sysfs hundreds of times at each start, so answers are kept. */
static int query(struct ib_device *dev, u32 port, struct port_state *s)
{
	struct adapter *a = adapter_of(dev);
	struct frame f = { .kind = KIND_QUERY };
	int qp = !is_smi(dev), err;
	u32 changes;

	scoped_guard(spinlock_irqsave, &a->lock) {
		*s = a->state[qp][port];
		changes = a->changes;
		if (a->queried[qp][port] == changes)
			return 0;
	}
	err = call(dev, port, &f);
	if (err)
		return err;
	memcpy(s, f.data, sizeof(*s));
	guard(spinlock_irqsave)(&a->lock);
	a->state[qp][port] = *s;
	a->queried[qp][port] = changes;
	return 0;
}

static int rig_query_port(struct ib_device *dev, u32 port, struct ib_port_attr *attr)
{
	struct port_state s;
	int err = query(dev, port, &s);

	*attr = (struct ib_port_attr){
		.state = s.state, .phys_state = s.phys_state,
		.lid = s.lid, .lmc = s.lmc, .sm_lid = s.sm_lid, .sm_sl = s.sm_sl,
		.port_cap_flags = s.capabilities,
		.active_width = s.width, .active_speed = s.speed,
		.max_mtu = IB_MTU_4096, .active_mtu = IB_MTU_4096,
		.gid_tbl_len = 1, .pkey_tbl_len = PKEYS,
	};
	return err;
}

static int rig_query_gid(struct ib_device *dev, u32 port, int index, union ib_gid *gid)
{
	struct port_state s;
	int err = query(dev, port, &s);

	*gid = s.gid;
	return err;
}

static int rig_query_pkey(struct ib_device *dev, u32 port, u16 index, u16 *pkey)
{
	struct port_state s;
	int err = index < PKEYS ? query(dev, port, &s) : -EINVAL;

	if (!err)
		*pkey = s.pkeys[index];
	return err;
}

static int rig_modify_port(struct ib_device *dev, u32 port, int mask, struct ib_port_modify *m)
{
	struct frame f = { .kind = KIND_IS_SM, .data = { !!(m->set_port_cap_mask & IB_PORT_SM) } };

	return (m->set_port_cap_mask | m->clr_port_cap_mask) & IB_PORT_SM ? call(dev, port, &f) : 0;
}

static int rig_process_mad(struct ib_device *dev, int flags, u32 port, const struct ib_wc *wc,
			   const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
			   size_t *size, u16 *pkey_index)
{
	const struct ib_mad_hdr *h = &in->mad_hdr;
	bool smp = h->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
		   h->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
	bool request = h->method == IB_MGMT_METHOD_GET || h->method == IB_MGMT_METHOD_SET;
	struct frame f = { .kind = KIND_LOCAL };

	/* What firmware does not answer goes on to the agents. */
	if (!request || (smp ? h->attr_id == IB_SMP_ATTR_SM_INFO : h->mgmt_class != IB_MGMT_CLASS_PERF_MGMT))
		return IB_MAD_RESULT_SUCCESS;
	memcpy(f.data, in, sizeof(f.data));
	if (call(dev, port, &f))
		return IB_MAD_RESULT_FAILURE;
	memcpy(out, f.data, sizeof(f.data));
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

static int rig_port_immutable(struct ib_device *dev, u32 port, struct ib_port_immutable *im)
{
	const struct identity *id = &adapter_of(dev)->id;

	*im = (struct ib_port_immutable){
		.gid_tbl_len = 1, .pkey_tbl_len = PKEYS, .max_mad_size = IB_MGMT_MAD_SIZE,
		.core_cap_flags = RDMA_CORE_PORT_IBA_IB,
	};
	if (is_smi(dev))
		im->core_cap_flags = RDMA_CORE_CAP_IB_MAD | RDMA_CORE_CAP_IB_SMI;
	else if (id->planes || id->virtual)
		im->core_cap_flags &= ~RDMA_CORE_CAP_IB_SMI;
	if (id->virtual)
		im->core_cap_flags |= RDMA_CORE_CAP_IB_GRH_REQUIRED;
	return 0;
}

static int rig_query_device(struct ib_device *dev, struct ib_device_attr *attr, struct ib_udata *u)
{
	attr->sys_image_guid = adapter_of(dev)->id.system_guid;
	attr->kernel_cap_flags = IBK_LOCAL_DMA_LKEY;
	return 0;
}

static void rig_firmware(struct ib_device *dev, char *s)
{
	strscpy(s, adapter_of(dev)->id.firmware, sizeof(adapter_of(dev)->id.firmware));
}

static enum rdma_link_layer rig_link_layer(struct ib_device *dev, u32 port)
{
	return IB_LINK_LAYER_INFINIBAND;
}

static ssize_t hca_type_show(struct device *d, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%.16s\n", adapter_of(rdma_device_to_ibdev(d))->id.model);
}

static ssize_t hw_rev_show(struct device *d, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "0\n");
}

static DEVICE_ATTR_RO(hca_type);
static DEVICE_ATTR_RO(hw_rev);
static struct attribute *rig_attributes[] = { &dev_attr_hca_type.attr, &dev_attr_hw_rev.attr, NULL };
static const struct attribute_group rig_group = { .attrs = rig_attributes };

static struct ib_device *rig_add_smi(struct ib_device *parent, enum rdma_nl_dev_type type, const char *name);

static void remove_device(struct ib_device *dev)
{
	ib_unregister_device(dev);
	ib_dealloc_device(dev);
}

static const struct ib_device_ops rig_ops = {
	.owner = THIS_MODULE, .device_group = &rig_group,
	.query_device = rig_query_device, .get_dev_fw_str = rig_firmware,
	.query_port = rig_query_port, .query_gid = rig_query_gid, .query_pkey = rig_query_pkey,
	.modify_port = rig_modify_port, .get_port_immutable = rig_port_immutable,
	.get_link_layer = rig_link_layer, .process_mad = rig_process_mad,
	.add_sub_dev = rig_add_smi, .del_sub_dev = remove_device,
};

static struct ib_device *add_device(struct adapter *a, enum rdma_nl_dev_type type, const char *name, u8 ports)
{
	struct rig_device *dev = ib_alloc_device(rig_device, ib);
	int err;

	if (!dev)
		return ERR_PTR(-ENOMEM);
	dev->adapter = a;
	dev->ib.dev.parent = &a->function->dev;
	dev->ib.type = type;
	dev->ib.node_type = RDMA_NODE_IB_CA;
	dev->ib.node_guid = a->id.node_guid;
	dev->ib.phys_port_cnt = ports;
	dev->ib.num_comp_vectors = 1;
	memcpy(dev->ib.node_desc, a->id.description, sizeof(dev->ib.node_desc));
	ib_set_device_ops(&dev->ib, &rig_ops);
	ib_set_device_ops(&dev->ib, &rig_queue_ops);
	err = ib_register_device(&dev->ib, name, NULL);
	if (err)
		ib_dealloc_device(&dev->ib);
	return err ? ERR_PTR(err) : &dev->ib;
}

static struct ib_device *rig_add_smi(struct ib_device *parent, enum rdma_nl_dev_type type, const char *name)
{
	struct adapter *a = adapter_of(parent);

	return a->id.planes ? add_device(a, type, name, a->id.planes) : ERR_PTR(-EOPNOTSUPP);
}

static int create(struct adapter *a, const struct identity *id)
{
	struct ib_device *dev;

	if (a->dev || !id->ports || id->ports > MAX_PORTS || id->planes > MAX_PORTS || id->name[15] || id->smi_name[15])
		return -EINVAL;
	a->id = *id;
	dev = add_device(a, 0, id->name, id->ports);
	if (IS_ERR(dev))
		return PTR_ERR(dev);
	a->dev = rig(device, dev);
	return id->smi_name[0] ? ib_add_sub_device(dev, RDMA_DEVICE_TYPE_SMI, id->smi_name) : 0;
}

/* A write is one frame. */
static ssize_t rig_write(struct file *file, const char __user *buf, size_t n, loff_t *pos)
{
	struct adapter *a = file->private_data;
	struct frame f;
	struct call *c;

	if (n != sizeof(f) || copy_from_user(&f, buf, n) || f.qp > 1 || f.port > MAX_PORTS)
		return -EINVAL;
	if (f.kind == KIND_CREATE)
		return create(a, (struct identity *)f.data) ?: n;
	if (f.kind == KIND_PACKET) {
		receive(a, &f);
		return n;
	}
	guard(spinlock_irqsave)(&a->lock);
	if (f.kind == KIND_CHANGED) {
		a->changes++;
		return n;
	}
	list_for_each_entry(c, &a->calls, node)
		if (c->frame->tag == f.tag) {
			*c->frame = f;
			complete(&c->done);
		}
	return n;
}

/* A read takes as many frames as fit, and never blocks. */
static ssize_t rig_read(struct file *file, char __user *buf, size_t n, loff_t *pos)
{
	struct adapter *a = file->private_data;
	ssize_t used;

	for (used = 0; used + sizeof(struct frame) <= n; used += sizeof(struct frame)) {
		struct outgoing *o __free(kfree) = NULL;

		scoped_guard(spinlock_irqsave, &a->lock) {
			o = list_first_entry_or_null(&a->outgoing, struct outgoing, node);
			if (o)
				list_del(&o->node);
		}
		if (!o)
			break;
		if (copy_to_user(buf + used, &o->frame, sizeof(o->frame)))
			return -EFAULT;
	}
	return used ?: -EAGAIN;
}

static __poll_t rig_poll(struct file *file, poll_table *wait)
{
	struct adapter *a = file->private_data;

	poll_wait(file, &a->readable, wait);
	guard(spinlock_irqsave)(&a->lock);
	return list_empty(&a->outgoing) ? EPOLLOUT : EPOLLOUT | EPOLLIN;
}

static int rig_open(struct inode *inode, struct file *file)
{
	struct adapter *a = kzalloc(sizeof(*a), GFP_KERNEL);

	if (!a)
		return -ENOMEM;
	a->function = platform_device_register_simple("ibrig", PLATFORM_DEVID_AUTO, NULL, 0);
	if (IS_ERR(a->function)) {
		kfree(a);
		return -ENOMEM;
	}
	a->changes = 1;
	spin_lock_init(&a->lock);
	init_waitqueue_head(&a->readable);
	INIT_LIST_HEAD(&a->outgoing);
	INIT_LIST_HEAD(&a->calls);
	file->private_data = a;
	return stream_open(inode, file);
}

static int rig_release(struct inode *inode, struct file *file)
{
	struct adapter *a = file->private_data;
	struct outgoing *o, *next;
	struct call *c;

	scoped_guard(spinlock_irqsave, &a->lock) {
		a->closed = true;
		list_for_each_entry(c, &a->calls, node)
			complete(&c->done);
	}
	if (a->dev)
		remove_device(&a->dev->ib);
	platform_device_unregister(a->function);
	list_for_each_entry_safe(o, next, &a->outgoing, node)
		kfree(o);
	kfree(a);
	return 0;
}

static const struct file_operations rig_fops = {
	.owner = THIS_MODULE, .open = rig_open, .release = rig_release,
	.read = rig_read, .write = rig_write, .poll = rig_poll,
};
static struct miscdevice rig_misc = { .minor = MISC_DYNAMIC_MINOR, .name = "ibrig", .fops = &rig_fops };

module_misc_device(rig_misc);
MODULE_DESCRIPTION("InfiniBand adapters backed by a process, for tests in a virtual machine");
MODULE_LICENSE("Dual MIT/GPL");
