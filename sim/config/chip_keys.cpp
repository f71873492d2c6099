#include "sim/config/chip_keys.h"

#include <algorithm>
#include <array>
#include <vector>

#include <fmt/core.h>
#include <cmath>
#include "sim/config/chip_fields.h"
#include "sim/config/memory_standards.h"
#include "sim/config/rate.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

template <DataType Type>
constexpr ChipField rate_field() {
  return {[](ChipConfig& chip, std::string_view text, const Domain& /*domain*/,
             const std::string& place) { chip.hardware.mxu.rate[Type] = parse_rate(text, place); },
          [](const ChipConfig& chip, const Domain& /*domain*/) {
            return print_rate(chip.hardware.mxu.rate[Type]);
          },
          [](const Domain& /*domain*/) { return describe_rates(); }};
}

/// The accumulator's types, and then the names that `mxu.rate` and `--precision` give the first
/// three.
constexpr auto kSumTypes = std::to_array<std::string_view>(
    {"fp32", "bf16", "fp16", "int32", "int16", "float32", "bfloat16", "float16"});
constexpr size_t kOwnSumTypes = 5;

constexpr ChipField accumulator_field() {
  ChipField accumulator = field<&MxuSpec::accumulator>();
  accumulator.set = [](ChipConfig& chip, std::string_view text, const Domain& domain,
                       const std::string& place) {
    const std::optional<size_t> index = find_name(trim(text), kSumTypes);
    chip.hardware.mxu.accumulator =
        ValueType<SumType>::parse(index ? kSumTypes[*index % kOwnSumTypes] : text, domain, place);
  };
  return accumulator;
}

constexpr Domain one_of(Names names) { return {.names = names}; }

constexpr Domain kCount = between(1, 65536);
constexpr Domain kDelay = between(0, kPicosecondsPerSecond);
constexpr Domain kDramDelay = between(0, kGiga);
constexpr Domain kCapacity = between(1, kUnlimitedBytes.count());
constexpr bool kTimesMemory = true;

constexpr auto kDataflows = std::to_array<std::string_view>({"ws", "os", "is"});
constexpr auto kMxuModels = std::to_array<std::string_view>({"timed", "clocked", "wired"});
constexpr auto kHbmModels = std::to_array<std::string_view>({"transfer", "ideal", "command"});

constexpr auto kTopologies = std::to_array<std::string_view>({"crossbar", "ring", "mesh"});
constexpr auto kRefreshModes = std::to_array<std::string_view>({"all-bank", "per-bank"});
constexpr Domain kBuffer = between(0, kUnlimitedBytes.count());

void add_up_buffers(ChipConfig& chip) {
  if (VmemSpec& vmem = chip.hardware.vmem; vmem.has_buffers()) {
    vmem.capacity = Bytes(0);
    for (const Bytes buffer : vmem.buffers.values) {
      vmem.capacity = std::min(kUnlimitedBytes, vmem.capacity + buffer);
    }
  }
}

void share_out_capacity(ChipConfig& chip) {
  if (VmemSpec& vmem = chip.hardware.vmem; vmem.has_buffers()) {
    auto& [first, second, last] = vmem.buffers.values;
    const double scale = vmem.capacity.real() / (first.real() + second.real() + last.real());
    first = Bytes(std::llround(first.real() * scale));
    second = Bytes(std::llround(second.real() * scale));
    last = std::max(Bytes(0), vmem.capacity - first - second);
  }
}

void copy_fp8_rate(ChipConfig& chip) {
  PerDataType<double>& rate = chip.hardware.mxu.rate;
  rate[DataType::Float8E5M2] = rate[DataType::Float8];
}

// clang-format off
constexpr auto kKeys = std::to_array<ChipKey>({
    {"name", field<&ChipConfig::name>(), kAny,
     "The chip's name in reports"},
    {"description", field<&ChipConfig::description>(), kAny,
     "A description of the chip in one line, which `tpusim list` shows for a preset"},
    {"process", field<&ChipConfig::process>(), kAny,
     "The process node, from 2 nm to 130 nm, to which area and power are scaled. If it is empty, `energy.process` is used"},
    {"clock", field<&ChipSpec::clock>(), between(kKilo, 100 * kGiga),
     "The frequency of the core clock. Reports count time in cycles of this clock"},
    {"voltage", field<&ChipConfig::voltage>(), between(100 * kKilo, 3 * kMega),
     "The supply voltage of logic and SRAM. `auto` takes the lowest voltage at which the process reaches `clock`"},
    {"launch", field<&ChipSpec::launch>(), kDelay,
     "The time to start a program or a step, or each kernel under `--compiler eager`. `--timing kernel` leaves this time out"},
    {"cores", field<&ChipSpec::cores>(), between(1, 256),
     "The number of cores in one device. The cores divide each layer among them, and share CMEM, HBM and the links"},
    {"lockstep", field<&ChipSpec::lockstep>(), kAny,
     "Whether the cores run one kernel on equal parts of each layer and reach HBM through CMEM, as a GPU's SMs do through its L2. If so, one core is simulated, and its transfers stand for those of all cores"},

    {"mxu.count", field<&MxuSpec::count>(), kCount,
     "The number of MXUs in each core. An MXU is a systolic array of processing elements (PEs)"},
    {"mxu.rows", field<&MxuSpec::rows>(), kCount,
     "The number of rows of PEs in each MXU"},
    {"mxu.cols", field<&MxuSpec::cols>(), kCount,
     "The number of columns of PEs in each MXU"},
    {"mxu.dataflow", field<&MxuSpec::dataflow>(), one_of(kDataflows),
     "What stays in an MXU's PEs while the rest moves: weights (`ws`), outputs (`os`) or inputs (`is`). Giving `ws` or `is` turns `compiler.swap_operands` off"},
    {"mxu.overlap", field<&MxuSpec::overlap>(), kAny,
     "Whether the next fold loads and enters an MXU behind the current fold, instead of waiting until the MXU has drained"},
    {"mxu.rows_per_cycle", field<&MxuSpec::rows_per_cycle>(), between(1, 64),
     "The number of rows of the streamed operand that an MXU takes in a cycle. All of these rows are multiplied by the same stationary operands"},
    {"mxu.load_rate", field<&MxuSpec::load_rate>(), between(1, 64),
     "The number of stationary operands that each column of an MXU loads in a cycle. It need not be a whole number"},
    {"mxu.pipeline", field<&MxuSpec::pipeline>(), between(1, 16),
     "The number of register stages in a PE's multiply and add. A partial sum takes this many cycles to pass each row of PEs; under `os`, each addition to a sum takes this many cycles"},
    {"mxu.accumulator", accumulator_field(), one_of(Names(kSumTypes).first(kOwnSumTypes)),
     "The type in which the MXUs add up products. A floating-point type applies only to floating-point products, and an integer type only to integer products; sums of the other kind have 32 bits"},
    {"mxu.widens_operands", field<&MxuSpec::widens_operands>(), kAny,
     "Whether the MXUs multiply an operand of a native type of 8 bits or fewer by a wider operand, without the vector unit converting it first"},
    {"mxu.vector_fallback", field<&MxuSpec::vector_fallback>(), kAny,
     "Whether the vector unit multiplies the types that the MXUs lack, as a GPU's CUDA cores do. Each ALU then computes one product for each element in a cycle"},
    {"mxu.tf32", field<&MxuSpec::tf32>(), kAny,
     "Whether the MXUs round fp32 operands to TF32. If so, `--matmul-precision highest` leaves fp32 products to the vector unit"},
    {"mxu.skips_zeros", field<&MxuSpec::skips_zeros>(), kAny,
     "Whether the MXUs skip the weights that N:M sparsity makes zero, as far as `mxu.sparsity` allows"},
    {"mxu.sparsity", field<&MxuSpec::sparsity>(), kAny,
     "The sparsest N:M pattern that MXUs with `mxu.skips_zeros` are built for. Under `any`, the MXUs are built and costed for the pattern of the run's weights"},
    {"mxu.model", field<&MxuSpec::model>(), one_of(kMxuModels),
     "How the MXUs are simulated: `timed` has one event for each block, `clocked` updates every register in every cycle, and `wired` has a SystemC module for each PE"},
    {"mxu.rate.bfloat16", rate_field<DataType::BFloat16>(), kAny,
     "The number of bf16 products that a PE computes in a cycle, or 0 if bf16 is not a native type of the MXUs"},
    {"mxu.rate.float16", rate_field<DataType::Float16>(), kAny,
     "The number of fp16 products that a PE computes in a cycle, or 0 if fp16 is not a native type of the MXUs"},
    {"mxu.rate.float32", rate_field<DataType::Float32>(), kAny,
     "The number of fp32 products that a PE computes in a cycle, or 0 if fp32 is not a native type of the MXUs"},
    {"mxu.rate.int8", rate_field<DataType::Int8>(), kAny,
     "The number of int8 products that a PE computes in a cycle, or 0 if int8 is not a native type of the MXUs"},
    {"mxu.rate.fp8", rate_field<DataType::Float8>(), kAny,
     "The number of fp8 products, in either format, that a PE computes in a cycle, or 0 if fp8 is not a native type of the MXUs", false, copy_fp8_rate},
    {"mxu.rate.int4", rate_field<DataType::Int4>(), kAny,
     "The number of int4 products that a PE computes in a cycle, or 0 if int4 is not a native type of the MXUs"},

    {"vector.lanes", field<&VectorSpec::lanes>(), kCount,
     "The number of lanes in a vector register"},
    {"vector.sublanes", field<&VectorSpec::sublanes>(), between(1, 1024),
     "The number of 32-bit elements in each lane of a vector register"},
    {"vector.alus", field<&VectorSpec::alus>(), between(1, 1024),
     "The number of ALU operations, each on a whole register, that the vector unit issues in a cycle"},
    {"vector.transcendental_cycles", field<&VectorSpec::transcendental_cycles>(), between(1, 1024),
     "The cycles that the vector unit needs for the exp, log, tanh or reciprocal of one register"},
    {"vector.cross_lane_cycles", field<&VectorSpec::cross_lane_cycles>(), between(1, 1024),
     "The cycles that the vector unit needs to transpose one register, or to reduce it across its lanes"},
    {"vector.loop_cycles", field<&VectorSpec::loop_cycles>(), between(0, kMega),
     "The cycles that the vector unit needs to set up each loop"},
    {"vector.registers", field<&VectorSpec::registers>(), between(1, 1024),
     "The number of vector registers. Each iteration of a loop holds one register from its load to its store, so this number limits the iterations in the pipeline"},
    {"vector.gather_cycles", field<&VectorSpec::gather_cycles>(), between(0, kMega),
     "The cycles that a gather needs to fetch one row by its index. A single element takes twice as long, since it must also change lanes"},
    {"vector.scatter_cycles", field<&VectorSpec::scatter_cycles>(), between(0, kMega),
     "The cycles that a scatter needs to read, update and write one row. A single element takes twice as long"},
    {"vector.float16_unpack_ops", field<&VectorSpec::float16_unpack_ops>(), between(1, 1024),
     "The number of ALU operations that convert a register of fp16 to fp32"},
    {"vector.float16_pack_ops", field<&VectorSpec::float16_pack_ops>(), between(1, 1024),
     "The number of ALU operations that convert a register of fp32 to fp16"},
    {"vector.latency.load", field<&VectorSpec::latency, VectorStage::Load>(), between(1, 1024),
     "The cycles from a vector load's access to VMEM until the loaded register can be used"},
    {"vector.latency.alu", field<&VectorSpec::latency, VectorStage::Alu>(), between(1, 1024),
     "The cycles from the issue of a vector ALU operation until its result can be used"},
    {"vector.latency.transcendental", field<&VectorSpec::latency, VectorStage::Transcendental>(), between(1, 1024),
     "The cycles from the issue of an exp, log, tanh or reciprocal until its result can be used. At least `vector.transcendental_cycles` cycles pass"},
    {"vector.latency.cross_lane", field<&VectorSpec::latency, VectorStage::CrossLane>(), between(1, 1024),
     "The cycles from the issue of a transpose or a reduction across lanes until its result can be used. At least `vector.cross_lane_cycles` cycles pass"},
    {"vector.latency.store", field<&VectorSpec::latency, VectorStage::Store>(), between(1, 1024),
     "The cycles from a vector store's access to VMEM until other units can read the stored data"},

    {"vmem.capacity", field<&VmemSpec::capacity>(), kCapacity,
     "The size of each core's on-chip memory (VMEM), which holds tiles, accumulators and the tensors that stay there between layers", false, share_out_capacity},
    {"vmem.bandwidth", field<&VmemSpec::bandwidth>(), between(1, kGiga),
     "The bandwidth of each of VMEM's ports: one for DMA, one for the MXUs, one for vector loads and one for vector stores. What a port moves in a cycle is a word"},
    {"vmem.banks", field<&VmemSpec::banks>(), between(1, 1024),
     "The number of VMEM's banks, for which its ports contend. Each bank reads or writes one word a cycle, and consecutive words lie in consecutive banks"},
    {"vmem.buffers.activations", field<&VmemSpec::buffers, Payload::Activations>(), kBuffer,
     "The size of a separate buffer for activations, with its own port to the MXUs. The three keys under `vmem.buffers` are all 0 B for an undivided VMEM", false, add_up_buffers},
    {"vmem.buffers.weights", field<&VmemSpec::buffers, Payload::Weights>(), kBuffer,
     "The size of a separate buffer for weights, with its own port to the MXUs. The three keys under `vmem.buffers` are all 0 B for an undivided VMEM", false, add_up_buffers},
    {"vmem.buffers.sums", field<&VmemSpec::buffers, Payload::WriteBack>(), kBuffer,
     "The size of a separate buffer for partial sums. The three keys under `vmem.buffers` add up to `vmem.capacity`, and a new `vmem.capacity` scales all three", false, add_up_buffers},

    {"cmem.capacity", field<&CmemSpec::capacity>(), between(0, kUnlimitedBytes.count()),
     "The size of the on-chip memory that the cores share and reach by DMA (CMEM), or 0 B for none"},
    {"cmem.read_bandwidth", field<&CmemSpec::read_bandwidth>(), between(1, kGiga),
     "The bandwidth of reads from CMEM, for all cores together"},
    {"cmem.write_bandwidth", field<&CmemSpec::write_bandwidth>(), between(1, kGiga),
     "The bandwidth of writes to CMEM, for all cores together. Writes and reads can run at the same time"},

    {"noc.topology", field<&NocSpec::topology>(), one_of(kTopologies),
     "The shape of the network on chip (NoC), which joins several cores to shared memory and to HBM"},
    {"noc.bandwidth", field<&NocSpec::bandwidth>(), between(1, kGiga),
     "The bandwidth of one link of the network on chip, in each direction. With `unlimited`, the network takes no time"},
    {"noc.latency", field<&NocSpec::latency>(), between(1, kMega),
     "The latency of one hop in the network on chip"},
    {"noc.multicast", field<&NocSpec::multicast>(), kAny,
     "Whether neighbouring cores that load the same tiles of an operand in the same steps get those tiles from one read"},

    {"dma.setup", field<&DmaSpec::setup>(), kDelay,
     "The time from when a DMA engine accepts a descriptor until it makes its first request"},
    {"dma.outstanding", field<&DmaSpec::outstanding>(), between(1, 1024),
     "The most DMA descriptors that each core has in flight between two memories"},
    {"dma.bandwidth.activations", field<&DmaSpec::ports, Payload::Activations>(), between(0, kGiga),
     "The bandwidth of a core's DMA port that loads only activations from HBM, or 0 B/cycle for no such limit", kTimesMemory},
    {"dma.bandwidth.weights", field<&DmaSpec::ports, Payload::Weights>(), between(0, kGiga),
     "The bandwidth of a core's DMA port that loads only weights from HBM, or 0 B/cycle for no such limit", kTimesMemory},
    {"dma.bandwidth.results", field<&DmaSpec::ports, Payload::WriteBack>(), between(0, kGiga),
     "The bandwidth of a core's DMA port that writes only results to HBM, or 0 B/cycle for no such limit", kTimesMemory},

    {"bus.request", field<&BusSpec::request>(), between(0, kGibi),
     "The most data in one request on a processor's bus, for a chip whose DMA reaches DRAM over such a bus. 0 B means that there is no bus", kTimesMemory},
    {"bus.requests", field<&BusSpec::requests>(), between(1, 65536),
     "The number of requests that loads can have in flight on the processor's bus. Stores can have as many again", kTimesMemory},
    {"bus.cache", field<&BusSpec::cache>(), between(0, kTebi),
     "The capacity of the cache between the processor's bus and DRAM", kTimesMemory},
    {"bus.hit", field<&BusSpec::hit>(), kDramDelay,
     "The time for which a request on the processor's bus is in flight if the cache has its data", kTimesMemory},
    {"bus.miss", field<&BusSpec::miss>(), kDramDelay,
     "The time for which a request on the processor's bus is in flight if its data must come from DRAM", kTimesMemory},

    {"hbm.standard", field<&ChipConfig::memory_standard>(), one_of(kMemoryStandardNames.values),
     "The DRAM standard of the off-chip memory, which sets its geometry, timings, refresh, pin rate and energy. The number of stacks, or of channels on a board, is kept"},
    {"hbm.model", field<&HbmSpec::model>(), one_of(kHbmModels),
     "How the off-chip memory is simulated: under `transfer` each transfer occupies channels for a time, under `ideal` transfers take no time, and under `command` they run as DRAM commands"},
    {"hbm.capacity", field<&HbmSpec::capacity>(), kCapacity,
     "The size of the off-chip memory. Unless it is given, it follows `hbm.stacks`"},
    {"hbm.reserved", field<&HbmSpec::reserved>(), between(0, 1024 * kGibi),
     "The part of `hbm.capacity` that the runtime keeps for itself, and that a model cannot use"},
    {"hbm.weights_only", field<&HbmSpec::weights_only>(), kAny,
     "Whether inputs and results bypass the off-chip memory: the host puts inputs straight into on-chip memory, and takes results from there"},
    {"hbm.bandwidth", field<&HbmSpec::bandwidth>(), between(kKilo, kMega * kTera),
     "The peak bandwidth of the off-chip memory, over all channels. Unless it is given, it follows `hbm.standard` and the number of pins", kTimesMemory},
    {"hbm.stacks", field<&HbmSpec::stacks>(), between(1, 16),
     "The number of HBM stacks, or of DRAM modules", kTimesMemory},
    {"hbm.channels", field<&HbmSpec::channels>(), between(1, 64),
     "The number of channels in each HBM stack or DRAM module", kTimesMemory},
    {"hbm.pseudo_channels", field<&HbmSpec::pseudo_channels>(), between(1, 4),
     "The number of pseudo-channels in each DRAM channel. Each pseudo-channel has its own banks and data bus", kTimesMemory},
    {"hbm.bus_width", field<&HbmSpec::bus_width>(), between(1, 1024),
     "The width of the data bus of one pseudo-channel", kTimesMemory},
    {"hbm.burst_length", field<&HbmSpec::burst_length>(), between(2, 64),
     "The number of transfers on the data bus that one read (RD) or write (WR) command makes. The bus makes two transfers in each memory clock", kTimesMemory},
    {"hbm.bank_groups", field<&HbmSpec::bank_groups>(), between(1, 16),
     "The number of bank groups in each pseudo-channel", kTimesMemory},
    {"hbm.banks_per_group", field<&HbmSpec::banks_per_group>(), between(1, 16),
     "The number of DRAM banks in each bank group", kTimesMemory},
    {"hbm.row_size", field<&HbmSpec::row_size>(), between(1, 1 << 20),
     "The size of a DRAM row, which one activate (ACT) command opens", kTimesMemory},
    {"hbm.queue_depth", field<&HbmSpec::queue_depth>(), between(1, 1024),
     "The number of bursts in the read queue of each pseudo-channel's controller. The write queue holds as many", kTimesMemory},
    {"hbm.bank_queue_depth", field<&HbmSpec::bank_queue_depth>(), between(0, 1024),
     "The number of bursts in each DRAM bank's own queue, or 0 for no such queues. The read and write queues feed the banks' queues, and the scheduler chooses only among the latter. Only `hbm.model: command` uses this key", kTimesMemory},
    {"hbm.row_hit_limit", field<&HbmSpec::row_hit_limit>(), between(1, 1 << 20),
     "The number of hits on a bank's open row after which the bank's oldest burst may close that row. Only `hbm.model: command` uses this key", kTimesMemory},
    {"hbm.idle_write_batch", field<&HbmSpec::idle_write_batch>(), between(0, 1024),
     "If more than this many writes are queued and no read waits, the DRAM controller starts the writes. With 0, writes wait until their queue is full. Only `hbm.model: command` uses this key", kTimesMemory},
    {"hbm.mapping", field<&HbmSpec::mapping>(), kAny,
     "The order of the fields of a DRAM address, from the most significant to the least", kTimesMemory},
    {"hbm.refresh", field<&HbmSpec::refresh>(), one_of(kRefreshModes),
     "Whether a refresh (REF) command stops a whole pseudo-channel (`all-bank`) or one bank (`per-bank`)", kTimesMemory},

    {"hbm.timing.tCL", field<&DramTimings::cl>(), kDramDelay,
     "The time from a read (RD) command to its first data", kTimesMemory},
    {"hbm.timing.tCWL", field<&DramTimings::cwl>(), kDramDelay,
     "The time from a write (WR) command to its first data", kTimesMemory},
    {"hbm.timing.tRCD_RD", field<&DramTimings::rcd_read>(), kDramDelay,
     "The least time from opening a row (ACT) to reading it (RD)", kTimesMemory},
    {"hbm.timing.tRCD_WR", field<&DramTimings::rcd_write>(), kDramDelay,
     "The least time from opening a row (ACT) to writing it (WR)", kTimesMemory},
    {"hbm.timing.tRP", field<&DramTimings::rp>(), kDramDelay,
     "The least time from closing a row (PRE) to the bank's next activation (ACT) or refresh (REF)", kTimesMemory},
    {"hbm.timing.tRAS", field<&DramTimings::ras>(), kDramDelay,
     "The least time from opening a row (ACT) to closing it (PRE)", kTimesMemory},
    {"hbm.timing.tCCD_S", field<&DramTimings::ccd_s>(), between(1, 64),
     "The least number of memory clocks between two reads (RD), or two writes (WR), in different bank groups", kTimesMemory},
    {"hbm.timing.tCCD_L", field<&DramTimings::ccd_l>(), between(1, 64),
     "The least number of memory clocks between two reads (RD), or two writes (WR), in the same bank group", kTimesMemory},
    {"hbm.timing.tRRD_S", field<&DramTimings::rrd_s>(), kDramDelay,
     "The least time between two activations (ACT) in different bank groups", kTimesMemory},
    {"hbm.timing.tRRD_L", field<&DramTimings::rrd_l>(), kDramDelay,
     "The least time between two activations (ACT) in the same bank group", kTimesMemory},
    {"hbm.timing.tFAW", field<&DramTimings::faw>(), kDramDelay,
     "The window of time in which a pseudo-channel takes at most four activations (ACT)", kTimesMemory},
    {"hbm.timing.tWR", field<&DramTimings::wr>(), kDramDelay,
     "The least time from the last data of a write to closing the row (PRE)", kTimesMemory},
    {"hbm.timing.tWTR_S", field<&DramTimings::wtr_s>(), kDramDelay,
     "The least time from the last data of a write to a read (RD) in another bank group", kTimesMemory},
    {"hbm.timing.tWTR_L", field<&DramTimings::wtr_l>(), kDramDelay,
     "The least time from the last data of a write to a read (RD) in the same bank group", kTimesMemory},
    {"hbm.timing.tRTP", field<&DramTimings::rtp>(), kDramDelay,
     "The least time from a read (RD) to closing the row (PRE)", kTimesMemory},
    {"hbm.timing.tRFC", field<&DramTimings::rfc>(), kDramDelay,
     "The least time from an all-bank refresh (REF) to the next activation (ACT)", kTimesMemory},
    {"hbm.timing.tREFI", field<&DramTimings::refi>(), kDramDelay,
     "The time from one refresh (REF) of a bank to its next refresh", kTimesMemory},
    {"hbm.timing.tRFC_PB", field<&DramTimings::rfc_pb>(), kDramDelay,
     "The least time from a per-bank refresh (REF) to that bank's next activation (ACT), or to another refresh", kTimesMemory},

    {"link.dimensions", field<&LinkSpec::dimensions>(), between(0, 6),
     "The number of dimensions of the torus that joins chips. A chip has two links for each dimension, so 0 means no links"},
    {"link.bandwidth", field<&LinkSpec::bandwidth>(), between(kKilo, kMega * kTera),
     "The bandwidth of one link between chips, in each direction"},
    {"link.payload_percent", field<&LinkSpec::payload_percent>(), between(1, 100),
     "The percentage of `link.bandwidth` that carries data"},
    {"link.latency", field<&LinkSpec::latency>(), kDelay,
     "The latency of one hop between chips"},
    {"link.setup", field<&LinkSpec::setup>(), kDelay,
     "The time that the devices need to synchronize and start a collective"},
    {"link.replicas_per_chip", field<&LinkSpec::replicas_per_chip>(), between(1, 64),
     "The number of devices on one chip, which share that chip's links"},
    {"link.within_chip", field<&LinkSpec::within_chip>(), between(1, 64),
     "The bandwidth between the devices on one chip, as a multiple of `link.bandwidth`"},
    {"link.wraparound_from", field<&LinkSpec::wraparound_from>(), kCount,
     "The least number of chips along a dimension of the torus at which a wraparound link closes them into a ring"},
    {"link.wraparound_together", field<&LinkSpec::wraparound_together>(), kAny,
     "Whether the torus has wraparound links only if every dimension has at least `link.wraparound_from` chips"},
    {"link.slice", field<&ChipConfig::slice>(), kAny,
     "The number of chips along each dimension of the slice, as in 4x4x8. If it is empty, the slice has as many chips as the run asks for"},
    {"link.overlap", field<&LinkSpec::overlap>(), kAny,
     "Whether devices exchange gradients while the backward pass goes on"},
    {"link.bucket", field<&LinkSpec::bucket>(), kCapacity,
     "The size of the gradients that a device collects before it starts each all-reduce"},
    {"link.dcn_bandwidth", field<&LinkSpec::dcn_bandwidth>(), between(kKilo, kMega * kTera),
     "One chip's share of the bandwidth of the data-centre network between slices, in each direction"},
    {"link.dcn_latency", field<&LinkSpec::dcn_latency>(), kDelay,
     "The latency of the data-centre network from one slice to another"},
    {"link.dcn_overlap", field<&LinkSpec::dcn_overlap>(), kAny,
     "Whether `link.overlap` also applies to the gradients that pass between slices"},

    {"host.cores", field<&HostSpec::cores>(), kCount,
     "The number of the host's CPU threads, which read and prepare the examples"},
    {"host.ram", field<&HostSpec::ram>(), kCapacity,
     "The size of the host's memory"},
    {"host.devices", field<&HostSpec::devices>(), kCount,
     "The number of devices that share one host"},
    {"host.bandwidth", field<&HostSpec::bandwidth>(), between(kKilo, kMega * kTera),
     "The bandwidth of the host's link to one device, in each direction"},
    {"host.dispatch", field<&HostSpec::dispatch>(), kDelay,
     "The time that the host takes to issue one operator under `--compiler eager`. A server's work between its steps is a multiple of this time"},

    {"price.per_hour", field<&Price::per_hour>(), between(0, kGiga),
     "The price of one device for an hour, or 0 if the price is not known. `--price` overrides this key"},
    {"price.basis", field<&Price::basis>(), kAny,
     "The currency and the date of `price.per_hour`"},

    {"compiler.mode", field<&CompilerPolicy::mode>(), one_of(kCompilerModeNames.values),
     "Which rules the compiler follows: `xla` follows every `compiler` key, `best` resets the keys marked XLA or CUDA to their defaults, and `eager` follows every key with a kernel for each operator. `--compiler` overrides this key"},
    {"compiler.xla_arrays", field<&CompilerPolicy::xla_arrays>(), kAny,
     "The count, rows, columns and dataflow of the MXUs that the keys marked XLA were made for, such as 2x128x128 ws. A run that follows those keys on other MXUs gets a warning"},
    {"compiler.taps_share_fold", field<&CompilerPolicy::taps_share_fold>(), kAny,
     "Whether the taps of a convolution's filter share a fold, as in im2col, even where the input has its features on the lanes (XLA: false)"},
    {"compiler.swap_operands", field<&CompilerPolicy::swap_operands>(), kAny,
     "Whether the compiler may compute the transposed product, so that MXUs with the dataflow `ws` run some layers as `is`. It is always false under `is`"},
    {"compiler.pack_groups", field<&CompilerPolicy::pack_groups>(), kAny,
     "Whether small groups of a grouped convolution or a batched matmul share a fold, along the MXU's diagonal"},
    {"compiler.depthwise_on_vector", field<&CompilerPolicy::depthwise_on_vector>(), kAny,
     "Whether a depthwise convolution runs on the vector unit where that is faster than the MXUs"},
    {"compiler.greedy_tiles", field<&CompilerPolicy::greedy_tiles>(), kAny,
     "Whether tiles are chosen as in Gemmini's library, without a search: the longest loop is shortened until the tiles fit, weights keep their plain layout, and each step loads both operands again (XLA)"},
    {"compiler.command_cycles", field<&CompilerPolicy::command_cycles>(), between(0, 65536),
     "The least number of cycles for each command of a convolution, as on Gemmini, where a command covers at most `mxu.rows` positions from one row of the image. 0 means no such commands (XLA)"},
    {"compiler.serial_steps", field<&CompilerPolicy::serial_steps>(), kAny,
     "Whether each block (the product of two tiles) is a loop of its own, which never overlaps the vector work before and after it (XLA)"},
    {"compiler.vmem_percent", field<&CompilerPolicy::vmem_percent>(), between(1, 100),
     "The percentage of VMEM that one layer's tiles may take (XLA)"},
    {"compiler.expert_tile_rows", field<&CompilerPolicy::expert_tile_rows>(), between(0, kGiga),
     "The fixed number of rows in each tile of a grouped matmul, which reads an expert's weights again for each tile. With 0, a tile has all of an expert's rows (XLA)"},
    {"compiler.scoped_vmem", field<&CompilerPolicy::scoped_vmem>(), between(0, 1024 * kGibi),
     "The part of VMEM that is set aside for each layer's own tiles. Tensors can stay between layers only in the rest of VMEM (XLA)"},
    {"compiler.tiles_wait", field<&CompilerPolicy::tiles_wait>(), kAny,
     "Whether a layer's tiles load only after the previous layer has ended, so that only prefetches start earlier (XLA)"},
    {"compiler.vector_window", field<&CompilerPolicy::vector_window>(), between(0, 1024 * kGibi),
     "The size of a step at which the compiler stops cutting a loop of vector work into smaller steps, or 0 for no such limit (XLA)"},
    {"compiler.matmul_window", field<&CompilerPolicy::matmul_window>(), between(0, 1024 * kGibi),
     "The size of a tile at which the compiler stops cutting a matmul into smaller tiles, or 0 for no such limit (XLA)"},
    {"compiler.collective_matmul", field<&CompilerPolicy::collective_matmul>(), kAny,
     "Whether an all-gather or reduce-scatter of tensor parallelism overlaps the matmul that it belongs to (XLA)"},
    {"compiler.program_prefetch", field<&CompilerPolicy::program_prefetch>(), kAny,
     "Whether a program's first weights are copied whole to on-chip memory before any computation starts, even without `--timing lone` (XLA)"},
    {"compiler.fusion", field<&CompilerPolicy::fusion>(), kAny,
     "Whether neighbouring operators are fused into one layer, so that they share one pass over memory"},
    {"compiler.fused_update", field<&CompilerPolicy::fused_update>(), kAny,
     "Whether one loop updates a weight and all of its optimizer's state. Otherwise each of those tensors has a loop of its own (XLA)"},
    {"compiler.reduction_ends_fusion", field<&CompilerPolicy::reduction_ends_fusion>(), kAny,
     "Whether an operator that reads a reduction's result starts a new pass over memory (XLA)"},
    {"compiler.layout_lanes", field<&CompilerPolicy::layout_lanes>(), between(1, 1024),
     "The multiple to which a tensor's most minor dimension is padded in memory (XLA)"},
    {"compiler.layout_sublanes", field<&CompilerPolicy::layout_sublanes>(), between(1, 1024),
     "The multiple to which a tensor's second most minor dimension is padded in memory. A shorter dimension is padded only to a power of two (XLA)"},
    {"compiler.space_to_batch", field<&CompilerPolicy::space_to_batch>(), kAny,
     "Whether an image whose batch is smaller than `compiler.layout_sublanes` may have its width on the sublanes instead (XLA)"},
    {"compiler.matmul_tile", field<&CompilerPolicy::matmul_tile>(), between(1, 1024),
     "The side of the squares to which each core's part of a matmul's result is padded, under `lockstep` (CUDA)"},
    {"compiler.tile_pixels", field<&CompilerPolicy::tile_pixels>(), between(1, 1024),
     "The multiple of pixels to which each core's part of a convolution's result is padded, under `lockstep`. Above 1, only a filter's gradient has its sums divided among cores (CUDA)"},
    {"compiler.tile_filters", field<&CompilerPolicy::tile_filters>(), between(1, 1024),
     "The multiple of features to which each core's part of a convolution's result is padded, under `lockstep` (CUDA)"},
    {"compiler.split_k", field<&CompilerPolicy::split_k>(), kAny,
     "Whether cores under `lockstep` may divide a matmul's summed dimension K among them, and add up their partial sums in CMEM (CUDA)"},
    {"compiler.depthwise_ops", field<&CompilerPolicy::depthwise_ops>(), between(0, 1024),
     "The number of vector operations for each tap of a depthwise convolution. Above 0, such a convolution always runs on the vector unit (CUDA)"},
    {"compiler.channels_first", field<&CompilerPolicy::channels_first>(), kAny,
     "Whether an eager program keeps its images as NCHW, except under mixed precision. A convolution on the MXUs then transposes the images before and after (CUDA)"},
});
// clang-format on

/// The keys of the section that `name` begins with, or all keys if it begins with none.
std::vector<std::string_view> candidates_for(std::string_view name) {
  const std::string_view section = name.substr(0, name.find('.'));
  const bool known = is_chip_section(section);
  std::vector<std::string_view> names;
  for (const ChipKey& key : chip_keys()) {
    if (!known || equal_ignoring_case(key.name.substr(0, key.name.find('.')), section)) {
      names.push_back(key.name);
    }
  }
  return names;
}

}  // namespace

void ChipKey::set(ChipConfig& chip, std::string_view text, const std::string& place) const {
  field.set(chip, text, domain, fmt::format("{}: {}", place, name));
  if (then != nullptr) {
    then(chip);
  }
}

std::string_view ChipKey::section() const {
  const size_t dot = name.rfind('.');
  return name.substr(0, dot == std::string_view::npos ? 0 : dot);
}

bool is_cost_key(std::string_view name) {
  return name == "process" || name == "voltage" || name.starts_with("price.") ||
         std::ranges::count(cost_keys(), name, &ChipKey::name) > 0;
}

std::span<const ChipKey> chip_keys() {
  static const std::vector<ChipKey> keys = [] {
    std::vector<ChipKey> all(kKeys.begin(), kKeys.end());
    std::ranges::copy(cost_keys(), std::back_inserter(all));
    return all;
  }();
  return keys;
}

const ChipKey& find_chip_key(std::string_view name, const std::string& place) {
  for (const ChipKey& key : chip_keys()) {
    if (equal_ignoring_case(key.name, name)) {
      return key;
    }
  }
  if (const ChipKey* retired = find_retired_key(name)) {
    return *retired;
  }
  throw InputError(place, unknown_name("chip key", name, candidates_for(name)));
}

bool is_chip_section(std::string_view name) {
  return !name.empty() && std::ranges::any_of(chip_keys(), [&](const ChipKey& key) {
    return key.name.size() > name.size() && key.name[name.size()] == '.' &&
           equal_ignoring_case(key.section(), name);
  });
}

}  // namespace tpusim
