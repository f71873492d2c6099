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
     "What reports call the chip"},
    {"description", field<&ChipConfig::description>(), kAny,
     "One line about it"},
    {"process", field<&ChipConfig::process>(), kAny,
     "The process node, from 2 nm to 130 nm, for area and power; if empty, `energy.process`"},
    {"clock", field<&ChipSpec::clock>(), between(kKilo, 100 * kGiga),
     "The core clock, whose cycles every report counts"},
    {"voltage", field<&ChipConfig::voltage>(), between(100 * kKilo, 3 * kMega),
     "The supply of logic and SRAM. Under `auto` it is the lowest at which the process reaches the clock"},
    {"launch", field<&ChipSpec::launch>(), kDelay,
     "The time that it takes to start a program or a step, or each kernel under `--compiler eager`; `--timing kernel` leaves it out"},
    {"cores", field<&ChipSpec::cores>(), between(1, 256),
     "Cores that split each layer, and share CMEM, HBM and the links"},
    {"lockstep", field<&ChipSpec::lockstep>(), kAny,
     "The cores run one kernel on equal parts of each layer, and reach HBM through CMEM, as a GPU's SMs do through its L2. One core is simulated, and its transfers stand for those of all"},

    {"mxu.count", field<&MxuSpec::count>(), kCount,
     "Matrix units in the core"},
    {"mxu.rows", field<&MxuSpec::rows>(), kCount,
     "Rows of processing elements in each"},
    {"mxu.cols", field<&MxuSpec::cols>(), kCount,
     "Columns of processing elements in each"},
    {"mxu.dataflow", field<&MxuSpec::dataflow>(), one_of(kDataflows),
     "What stays in the array: weights, outputs or inputs. Giving `ws` or `is` turns `compiler.swap_operands` off"},
    {"mxu.overlap", field<&MxuSpec::overlap>(), kAny,
     "The next fold loads and enters behind the current one"},
    {"mxu.rows_per_cycle", field<&MxuSpec::rows_per_cycle>(), between(1, 64),
     "Streamed rows that an array takes in a cycle, all against the same stationary operands"},
    {"mxu.load_rate", field<&MxuSpec::load_rate>(), between(1, 64),
     "Stationary operands that a column takes in a cycle; it need not be whole"},
    {"mxu.pipeline", field<&MxuSpec::pipeline>(), between(1, 16),
     "Register stages in a processing element's multiply and add. A partial sum takes this many cycles to pass each row; under `os`, each addition to a sum does"},
    {"mxu.accumulator", accumulator_field(), one_of(Names(kSumTypes).first(kOwnSumTypes)),
     "The type in which the arrays add. A floating-point type holds for floating-point products and an integer type for integer ones; sums of the other kind have 32 bits"},
    {"mxu.widens_operands", field<&MxuSpec::widens_operands>(), kAny,
     "The arrays take a native type of 8 bits or fewer beside a wider one, with no vector work"},
    {"mxu.vector_fallback", field<&MxuSpec::vector_fallback>(), kAny,
     "The vector unit multiplies the types that the arrays lack, with one product in each ALU and cycle, as a GPU's CUDA cores do"},
    {"mxu.tf32", field<&MxuSpec::tf32>(), kAny,
     "The arrays round fp32 operands to TF32, so `--matmul-precision highest` leaves fp32 to the vector unit"},
    {"mxu.skips_zeros", field<&MxuSpec::skips_zeros>(), kAny,
     "The arrays skip the weights that N:M sparsity makes zero, as far as `mxu.sparsity` allows"},
    {"mxu.sparsity", field<&MxuSpec::sparsity>(), kAny,
     "The sparsest pattern that arrays which skip zeros are built for. Under `any` they are built, and costed, for that of the weights"},
    {"mxu.model", field<&MxuSpec::model>(), one_of(kMxuModels),
     "One event a block; every register on every clock; or one module a PE"},
    {"mxu.rate.bfloat16", rate_field<DataType::BFloat16>(), kAny,
     "bf16 products of a processing element in a cycle"},
    {"mxu.rate.float16", rate_field<DataType::Float16>(), kAny,
     "The same for fp16; at 0, a type is not native"},
    {"mxu.rate.float32", rate_field<DataType::Float32>(), kAny,
     "The same for fp32"},
    {"mxu.rate.int8", rate_field<DataType::Int8>(), kAny,
     "The same for int8"},
    {"mxu.rate.fp8", rate_field<DataType::Float8>(), kAny,
     "The same for both formats of fp8", false, copy_fp8_rate},
    {"mxu.rate.int4", rate_field<DataType::Int4>(), kAny,
     "The same for int4"},

    {"vector.lanes", field<&VectorSpec::lanes>(), kCount,
     "Lanes of a vector register"},
    {"vector.sublanes", field<&VectorSpec::sublanes>(), between(1, 1024),
     "32-bit elements in each lane"},
    {"vector.alus", field<&VectorSpec::alus>(), between(1, 1024),
     "Operations on whole registers that issue each cycle"},
    {"vector.transcendental_cycles", field<&VectorSpec::transcendental_cycles>(), between(1, 1024),
     "For exp, log, tanh or a reciprocal of one register"},
    {"vector.cross_lane_cycles", field<&VectorSpec::cross_lane_cycles>(), between(1, 1024),
     "To transpose one register, or reduce it across its lanes"},
    {"vector.loop_cycles", field<&VectorSpec::loop_cycles>(), between(0, kMega),
     "The cycles that it takes to set up each loop"},
    {"vector.registers", field<&VectorSpec::registers>(), between(1, 1024),
     "Vector registers, each of which lets one more iteration of a loop be in the pipeline"},
    {"vector.gather_cycles", field<&VectorSpec::gather_cycles>(), between(0, kMega),
     "To fetch one row of a gather by its index; a single element takes twice as long, since it must also change lanes"},
    {"vector.scatter_cycles", field<&VectorSpec::scatter_cycles>(), between(0, kMega),
     "To read, update and write one row of a scatter; a single element takes twice as long"},
    {"vector.float16_unpack_ops", field<&VectorSpec::float16_unpack_ops>(), between(1, 1024),
     "ALU operations that turn a register of fp16 into fp32"},
    {"vector.float16_pack_ops", field<&VectorSpec::float16_pack_ops>(), between(1, 1024),
     "ALU operations that turn a register of fp32 into fp16"},
    {"vector.latency.load", field<&VectorSpec::latency, VectorStage::Load>(), between(1, 1024),
     "The cycles from a load's access to VMEM until its register can be used"},
    {"vector.latency.alu", field<&VectorSpec::latency, VectorStage::Alu>(), between(1, 1024),
     "The cycles from the issue of an ALU operation until its result can be used"},
    {"vector.latency.transcendental", field<&VectorSpec::latency, VectorStage::Transcendental>(), between(1, 1024),
     "The cycles from the issue of a transcendental until its result can be used; at least `vector.transcendental_cycles` pass"},
    {"vector.latency.cross_lane", field<&VectorSpec::latency, VectorStage::CrossLane>(), between(1, 1024),
     "The cycles from the issue of cross-lane work until its result can be used; at least `vector.cross_lane_cycles` pass"},
    {"vector.latency.store", field<&VectorSpec::latency, VectorStage::Store>(), between(1, 1024),
     "The cycles from a store's access to VMEM until other units can read its data"},

    {"vmem.capacity", field<&VmemSpec::capacity>(), kCapacity,
     "A core's on-chip memory, for tiles, accumulators and the tensors that stay there", false, share_out_capacity},
    {"vmem.bandwidth", field<&VmemSpec::bandwidth>(), between(1, kGiga),
     "Of each port: to DMA, to the MXUs, and for the vector unit's loads and its stores. What a port moves in a cycle is a word"},
    {"vmem.banks", field<&VmemSpec::banks>(), between(1, 1024),
     "Banks that the ports contend for. Each reads or writes one word a cycle, and consecutive words lie in consecutive banks"},
    {"vmem.buffers.activations", field<&VmemSpec::buffers, Payload::Activations>(), kBuffer,
     "A buffer that holds only activations, with its own port to the MXUs; 0 B for one VMEM", false, add_up_buffers},
    {"vmem.buffers.weights", field<&VmemSpec::buffers, Payload::Weights>(), kBuffer,
     "The same for weights", false, add_up_buffers},
    {"vmem.buffers.sums", field<&VmemSpec::buffers, Payload::WriteBack>(), kBuffer,
     "And for partial sums; the three make up `vmem.capacity`, and a new capacity scales them", false, add_up_buffers},

    {"cmem.capacity", field<&CmemSpec::capacity>(), between(0, kUnlimitedBytes.count()),
     "On-chip memory that the cores share, and reach by DMA; 0 B for none"},
    {"cmem.read_bandwidth", field<&CmemSpec::read_bandwidth>(), between(1, kGiga),
     "Out of it, for all cores together"},
    {"cmem.write_bandwidth", field<&CmemSpec::write_bandwidth>(), between(1, kGiga),
     "Into it, at the same time"},

    {"noc.topology", field<&NocSpec::topology>(), one_of(kTopologies),
     "The network that joins several cores to shared memory and to HBM"},
    {"noc.bandwidth", field<&NocSpec::bandwidth>(), between(1, kGiga),
     "Of one link of that network, each way. With `unlimited` the network takes no time"},
    {"noc.latency", field<&NocSpec::latency>(), between(1, kMega),
     "Of one hop in that network"},
    {"noc.multicast", field<&NocSpec::multicast>(), kAny,
     "Neighbouring cores that load the same tiles of an operand in the same steps get them from one read"},

    {"dma.setup", field<&DmaSpec::setup>(), kDelay,
     "From accepting a descriptor to its first request"},
    {"dma.outstanding", field<&DmaSpec::outstanding>(), between(1, 1024),
     "Descriptors in flight between two memories, for each core"},
    {"dma.bandwidth.activations", field<&DmaSpec::ports, Payload::Activations>(), between(0, kGiga),
     "Of a core's port that brings only activations from HBM; 0 B/cycle for no such limit", kTimesMemory},
    {"dma.bandwidth.weights", field<&DmaSpec::ports, Payload::Weights>(), between(0, kGiga),
     "The same for weights", kTimesMemory},
    {"dma.bandwidth.results", field<&DmaSpec::ports, Payload::WriteBack>(), between(0, kGiga),
     "The same for results on their way out", kTimesMemory},

    {"bus.request", field<&BusSpec::request>(), between(0, kGibi),
     "The most that one request carries, where DMA reaches DRAM over a processor's bus; 0 B for no such bus", kTimesMemory},
    {"bus.requests", field<&BusSpec::requests>(), between(1, 65536),
     "The requests that are in flight on the bus at a time, for loads and again for stores", kTimesMemory},
    {"bus.cache", field<&BusSpec::cache>(), between(0, kTebi),
     "The capacity of the cache between the bus and DRAM", kTimesMemory},
    {"bus.hit", field<&BusSpec::hit>(), kDramDelay,
     "The time for which a request is in flight if the cache has its data", kTimesMemory},
    {"bus.miss", field<&BusSpec::miss>(), kDramDelay,
     "The time for which a request is in flight if its data must come from DRAM", kTimesMemory},

    {"hbm.standard", field<&ChipConfig::memory_standard>(), one_of(kMemoryStandardNames.values),
     "Sets the geometry, timings, refresh, pin rate and energy; the number of stacks, or of channels on a board, stays"},
    {"hbm.model", field<&HbmSpec::model>(), one_of(kHbmModels),
     "Transfers occupy channels, take no time at all, or run as DRAM commands"},
    {"hbm.capacity", field<&HbmSpec::capacity>(), kCapacity,
     "Off-chip memory; unless it is given, it follows `hbm.stacks`"},
    {"hbm.reserved", field<&HbmSpec::reserved>(), between(0, 1024 * kGibi),
     "What the runtime keeps of it for itself"},
    {"hbm.weights_only", field<&HbmSpec::weights_only>(), kAny,
     "The host puts inputs straight into on-chip memory, and takes results from there"},
    {"hbm.bandwidth", field<&HbmSpec::bandwidth>(), between(kKilo, kMega * kTera),
     "The peak of all channels together; unless it is given, it follows the standard and the number of pins", kTimesMemory},
    {"hbm.stacks", field<&HbmSpec::stacks>(), between(1, 16),
     "Stacks, or modules", kTimesMemory},
    {"hbm.channels", field<&HbmSpec::channels>(), between(1, 64),
     "Channels in each stack", kTimesMemory},
    {"hbm.pseudo_channels", field<&HbmSpec::pseudo_channels>(), between(1, 4),
     "Pseudo-channels in each channel, each with its own banks and data bus", kTimesMemory},
    {"hbm.bus_width", field<&HbmSpec::bus_width>(), between(1, 1024),
     "Of a pseudo-channel", kTimesMemory},
    {"hbm.burst_length", field<&HbmSpec::burst_length>(), between(2, 64),
     "Transfers, two a memory clock, that one RD or WR makes", kTimesMemory},
    {"hbm.bank_groups", field<&HbmSpec::bank_groups>(), between(1, 16),
     "Bank groups in a pseudo-channel", kTimesMemory},
    {"hbm.banks_per_group", field<&HbmSpec::banks_per_group>(), between(1, 16),
     "Banks in each group", kTimesMemory},
    {"hbm.row_size", field<&HbmSpec::row_size>(), between(1, 1 << 20),
     "What one ACT opens", kTimesMemory},
    {"hbm.queue_depth", field<&HbmSpec::queue_depth>(), between(1, 1024),
     "Bursts that a pseudo-channel's controller holds for reading, and as many for writing", kTimesMemory},
    {"hbm.bank_queue_depth", field<&HbmSpec::bank_queue_depth>(), between(0, 1024),
     "Under `command`: behind those, each bank's own queue, and all that it chooses among; 0 for none", kTimesMemory},
    {"hbm.row_hit_limit", field<&HbmSpec::row_hit_limit>(), between(1, 1 << 20),
     "Under `command`: after so many hits, a bank's oldest burst may close its row", kTimesMemory},
    {"hbm.idle_write_batch", field<&HbmSpec::idle_write_batch>(), between(0, 1024),
     "Under `command`: more writes than this go as soon as no read waits; 0 to wait for a full queue", kTimesMemory},
    {"hbm.mapping", field<&HbmSpec::mapping>(), kAny,
     "The fields of an address, from the highest", kTimesMemory},
    {"hbm.refresh", field<&HbmSpec::refresh>(), one_of(kRefreshModes),
     "A REF stops a whole pseudo-channel, or one bank", kTimesMemory},

    {"hbm.timing.tCL", field<&DramTimings::cl>(), kDramDelay,
     "From RD to its first data", kTimesMemory},
    {"hbm.timing.tCWL", field<&DramTimings::cwl>(), kDramDelay,
     "From WR to its first data", kTimesMemory},
    {"hbm.timing.tRCD_RD", field<&DramTimings::rcd_read>(), kDramDelay,
     "From ACT to RD", kTimesMemory},
    {"hbm.timing.tRCD_WR", field<&DramTimings::rcd_write>(), kDramDelay,
     "From ACT to WR", kTimesMemory},
    {"hbm.timing.tRP", field<&DramTimings::rp>(), kDramDelay,
     "From PRE to ACT or REF", kTimesMemory},
    {"hbm.timing.tRAS", field<&DramTimings::ras>(), kDramDelay,
     "From ACT to PRE", kTimesMemory},
    {"hbm.timing.tCCD_S", field<&DramTimings::ccd_s>(), between(1, 64),
     "Memory clocks between RDs, or WRs, in different bank groups", kTimesMemory},
    {"hbm.timing.tCCD_L", field<&DramTimings::ccd_l>(), between(1, 64),
     "The same within a group", kTimesMemory},
    {"hbm.timing.tRRD_S", field<&DramTimings::rrd_s>(), kDramDelay,
     "Between ACTs in different bank groups", kTimesMemory},
    {"hbm.timing.tRRD_L", field<&DramTimings::rrd_l>(), kDramDelay,
     "The same within a group", kTimesMemory},
    {"hbm.timing.tFAW", field<&DramTimings::faw>(), kDramDelay,
     "The window that holds at most four ACTs", kTimesMemory},
    {"hbm.timing.tWR", field<&DramTimings::wr>(), kDramDelay,
     "From the last data written to PRE", kTimesMemory},
    {"hbm.timing.tWTR_S", field<&DramTimings::wtr_s>(), kDramDelay,
     "From the last data written to RD in another bank group", kTimesMemory},
    {"hbm.timing.tWTR_L", field<&DramTimings::wtr_l>(), kDramDelay,
     "The same within a group", kTimesMemory},
    {"hbm.timing.tRTP", field<&DramTimings::rtp>(), kDramDelay,
     "From RD to PRE", kTimesMemory},
    {"hbm.timing.tRFC", field<&DramTimings::rfc>(), kDramDelay,
     "From REF to ACT", kTimesMemory},
    {"hbm.timing.tREFI", field<&DramTimings::refi>(), kDramDelay,
     "From one REF of a bank to its next", kTimesMemory},
    {"hbm.timing.tRFC_PB", field<&DramTimings::rfc_pb>(), kDramDelay,
     "From a per-bank REF to the bank's ACT, or to another REF", kTimesMemory},

    {"link.dimensions", field<&LinkSpec::dimensions>(), between(0, 6),
     "Of the torus of chips, with two links for each; 0 for no links"},
    {"link.bandwidth", field<&LinkSpec::bandwidth>(), between(kKilo, kMega * kTera),
     "Of one link, each way"},
    {"link.payload_percent", field<&LinkSpec::payload_percent>(), between(1, 100),
     "The share of that bandwidth that carries data"},
    {"link.latency", field<&LinkSpec::latency>(), kDelay,
     "Of one hop"},
    {"link.setup", field<&LinkSpec::setup>(), kDelay,
     "For the devices to meet and start a collective"},
    {"link.replicas_per_chip", field<&LinkSpec::replicas_per_chip>(), between(1, 64),
     "Devices that share a chip's links"},
    {"link.within_chip", field<&LinkSpec::within_chip>(), between(1, 64),
     "The bandwidth between those devices, in links"},
    {"link.wraparound_from", field<&LinkSpec::wraparound_from>(), kCount,
     "A row of fewer chips lacks the link that closes it into a ring"},
    {"link.wraparound_together", field<&LinkSpec::wraparound_together>(), kAny,
     "No row closes unless those of all dimensions do"},
    {"link.slice", field<&ChipConfig::slice>(), kAny,
     "The chips along each dimension, as in 4x4x8; if empty, as many as the run asks for"},
    {"link.overlap", field<&LinkSpec::overlap>(), kAny,
     "Gradients are exchanged while the backward pass goes on"},
    {"link.bucket", field<&LinkSpec::bucket>(), kCapacity,
     "The bytes of gradients that gather before each all-reduce"},
    {"link.dcn_bandwidth", field<&LinkSpec::dcn_bandwidth>(), between(kKilo, kMega * kTera),
     "A chip's share of the data-centre network between slices, each way"},
    {"link.dcn_latency", field<&LinkSpec::dcn_latency>(), kDelay,
     "From one slice to another"},
    {"link.dcn_overlap", field<&LinkSpec::dcn_overlap>(), kAny,
     "`link.overlap` also holds for gradients that pass between slices"},

    {"host.cores", field<&HostSpec::cores>(), kCount,
     "The host's CPU threads, which read and prepare the examples"},
    {"host.ram", field<&HostSpec::ram>(), kCapacity,
     "The host's memory"},
    {"host.devices", field<&HostSpec::devices>(), kCount,
     "The devices that share one host"},
    {"host.bandwidth", field<&HostSpec::bandwidth>(), between(kKilo, kMega * kTera),
     "The bandwidth of the host's link to one device, each way"},
    {"host.dispatch", field<&HostSpec::dispatch>(), kDelay,
     "The time that the host takes to issue one operator under `--compiler eager`. A server's work between its steps is a multiple of it"},

    {"price.per_hour", field<&Price::per_hour>(), between(0, kGiga),
     "The price of one device for an hour, or 0 if it is not known; `--price` overrides it"},
    {"price.basis", field<&Price::basis>(), kAny,
     "The currency and the date of `price.per_hour`"},

    {"compiler.mode", field<&CompilerPolicy::mode>(), one_of(kCompilerModeNames.values),
     "`xla` follows the keys below, `best` drops those marked XLA or CUDA, and `eager` follows them with a kernel for each operator; `--compiler` overrides it"},
    {"compiler.xla_arrays", field<&CompilerPolicy::xla_arrays>(), kAny,
     "The arrays that the XLA keys were made for, such as 2x128x128 ws; others get a warning"},
    {"compiler.taps_share_fold", field<&CompilerPolicy::taps_share_fold>(), kAny,
     "A filter's taps share a fold even where the input has its features on the lanes, as in im2col (XLA: false)"},
    {"compiler.swap_operands", field<&CompilerPolicy::swap_operands>(), kAny,
     "The tiler may compute the transposed product, so that `ws` runs some layers as `is`; always false under `is`"},
    {"compiler.pack_groups", field<&CompilerPolicy::pack_groups>(), kAny,
     "Small groups of a convolution or a batched matmul share a fold"},
    {"compiler.depthwise_on_vector", field<&CompilerPolicy::depthwise_on_vector>(), kAny,
     "A depthwise convolution runs on the vector unit where that is faster"},
    {"compiler.greedy_tiles", field<&CompilerPolicy::greedy_tiles>(), kAny,
     "Tiles are not searched for: the longest loop is shortened until they fit, weights keep their plain layout, and each step loads both operands again, as in Gemmini's library (XLA)"},
    {"compiler.command_cycles", field<&CompilerPolicy::command_cycles>(), between(0, 65536),
     "A convolution is issued in commands of at most `mxu.rows` positions from one row of the image, and each takes at least this many cycles, as on Gemmini; 0 for no such commands (XLA)"},
    {"compiler.serial_steps", field<&CompilerPolicy::serial_steps>(), kAny,
     "Each block is a loop of its own, and takes turns with the vector work around it (XLA)"},
    {"compiler.vmem_percent", field<&CompilerPolicy::vmem_percent>(), between(1, 100),
     "The share of VMEM that one layer's tiles may take (XLA)"},
    {"compiler.expert_tile_rows", field<&CompilerPolicy::expert_tile_rows>(), between(0, kGiga),
     "A grouped matmul takes its rows in fixed tiles of this size, and reads an expert again for each; 0 for whole groups"},
    {"compiler.scoped_vmem", field<&CompilerPolicy::scoped_vmem>(), between(0, 1024 * kGibi),
     "Set aside for each layer's own tiles; tensors may stay only in the rest of VMEM (XLA)"},
    {"compiler.tiles_wait", field<&CompilerPolicy::tiles_wait>(), kAny,
     "A layer's tiles load only once the layer before has ended; only prefetches start earlier (XLA)"},
    {"compiler.vector_window", field<&CompilerPolicy::vector_window>(), between(0, 1024 * kGibi),
     "A loop is not cut further once its step fits in this; 0 for no such limit (XLA)"},
    {"compiler.matmul_window", field<&CompilerPolicy::matmul_window>(), between(0, 1024 * kGibi),
     "A matmul is not cut further once each of its tiles fits in this; 0 for no such limit (XLA)"},
    {"compiler.collective_matmul", field<&CompilerPolicy::collective_matmul>(), kAny,
     "A gather or scatter of tensor parallelism overlaps the matmul that it belongs to (XLA)"},
    {"compiler.program_prefetch", field<&CompilerPolicy::program_prefetch>(), kAny,
     "The first weights are copied whole before anything computes, even without `--timing lone` (XLA)"},
    {"compiler.fusion", field<&CompilerPolicy::fusion>(), kAny,
     "Neighbouring operators share one pass over memory"},
    {"compiler.fused_update", field<&CompilerPolicy::fused_update>(), kAny,
     "One loop updates a weight and all of its optimizer's state; otherwise each tensor has a loop (XLA)"},
    {"compiler.reduction_ends_fusion", field<&CompilerPolicy::reduction_ends_fusion>(), kAny,
     "What needs a reduction's result starts a new pass (XLA)"},
    {"compiler.layout_lanes", field<&CompilerPolicy::layout_lanes>(), between(1, 1024),
     "A tensor's most minor dimension is padded to a multiple of this (XLA)"},
    {"compiler.layout_sublanes", field<&CompilerPolicy::layout_sublanes>(), between(1, 1024),
     "And the next to a multiple of this, or of a smaller power of two that holds it (XLA)"},
    {"compiler.space_to_batch", field<&CompilerPolicy::space_to_batch>(), kAny,
     "An image whose batch does not fill the sublanes may put its width there"},
    {"compiler.matmul_tile", field<&CompilerPolicy::matmul_tile>(), between(1, 1024),
     "Under `lockstep`, a core's part of a matmul's result is padded to squares of this side (CUDA)"},
    {"compiler.tile_pixels", field<&CompilerPolicy::tile_pixels>(), between(1, 1024),
     "Under `lockstep`, a core's part of a convolution's result is padded to a multiple of this many pixels. Above 1, only a filter's gradient has its sums divided among cores (CUDA)"},
    {"compiler.tile_filters", field<&CompilerPolicy::tile_filters>(), between(1, 1024),
     "Under `lockstep`, a core's part of a convolution's result is padded to a multiple of this many features (CUDA)"},
    {"compiler.split_k", field<&CompilerPolicy::split_k>(), kAny,
     "Under `lockstep`, cores may divide a matmul's k among them and add up their sums in CMEM (CUDA)"},
    {"compiler.depthwise_ops", field<&CompilerPolicy::depthwise_ops>(), between(0, 1024),
     "A depthwise convolution always runs on the vector unit, and takes this many operations for each tap; 0 for no such rule (CUDA)"},
    {"compiler.channels_first", field<&CompilerPolicy::channels_first>(), kAny,
     "Except under mixed precision, an eager program keeps its images as NCHW, so a convolution on the arrays transposes them before and after (CUDA)"},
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
    return equal_ignoring_case(key.section(), name);
  });
}

}  // namespace tpusim
