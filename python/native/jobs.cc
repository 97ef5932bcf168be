#include "jobs.h"

#include "ebro/jobs.h"
#include "reports.h"
#include "stream.h"

namespace ebro::python {
namespace {

nb::bytes ToBytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

std::string_view View(const nb::bytes& text) { return {text.c_str(), text.size()}; }

/// None for a job that is skipped.
nb::object FromJob(PlannedJob job) {
  if (job.skipped) return nb::none();
  nb::list tasks;
  for (Task& task : job.tasks)
    tasks.append(nb::make_tuple(ToBytes(std::exchange(task.text, {})), task.stored_bytes));
  return nb::make_tuple(ToBytes(job.text), tasks,
                        Stream(ReaderOf({}, job.schema ? job.schema : arrow::schema({}))));
}

/// The views last as long as `results`, which cannot change.
std::vector<std::string_view> Views(const nb::tuple& results) {
  std::vector<std::string_view> views;
  for (const nb::handle result : results) views.push_back(View(nb::cast<nb::bytes>(result)));
  return views;
}

TableJobs Connect(const nb::bytes& path, nb::handle connection) {
  return Interruptible().Run([path = FromBytes(path), connection = ToConnection(connection)] {
    return TableJobs::Connect(path, connection);
  });
}

nb::object PlanScan(const TableJobs& jobs, nb::handle scan, int tasks) {
  const Interruptible call;
  return FromJob(
      call.Run([&, options = ToScanOptions(scan, call)] { return jobs.PlanScan(options, tasks); }));
}

nb::object PlanWrite(const TableJobs& jobs, nb::handle schema, const WritePlan& plan) {
  const Interruptible call;
  return FromJob(call.Run(
      [&, schema = ImportSchema(schema)] { return jobs.PlanWrite(schema, plan, call.token()); }));
}

nb::object PlanOptimize(const TableJobs& jobs, nb::handle optimize, nb::handle commit, int tasks) {
  const Interruptible call;
  return FromJob(call.Run([&, plan = ToOptimizePlan(optimize), options = ToCommitOptions(commit)] {
    return jobs.PlanOptimize(plan, options, tasks, call.token());
  }));
}

nb::object PlanMerge(const TableJobs& jobs, nb::handle merge, nb::handle commit, int tasks) {
  const Interruptible call;
  return FromJob(call.Run([&, plan = ToKeyedMergePlan(merge), options = ToCommitOptions(commit)] {
    return jobs.PlanMergeKeyed(plan, options, tasks, call.token());
  }));
}

Stream ScanTask(const TableJobs& jobs, const nb::bytes& job, const nb::bytes& task) {
  const Interruptible call;
  return Stream(FreedWithoutGil(call.Run([&, job = View(job), task = View(task)] {
                  return jobs.Scan(job, task, call.token());
                })),
                call);
}

nb::bytes WritePart(const TableJobs& jobs, const nb::bytes& job, int64_t part, nb::handle data) {
  const Interruptible call;
  const Reader rows = ImportStream(data);
  return ToBytes(
      call.Run([&, job = View(job)] { return jobs.Write(job, part, *rows, call.token()); }));
}

nb::bytes Rewrite(const TableJobs& jobs, const nb::bytes& job, const nb::bytes& task,
                  nb::handle data) {
  const Interruptible call;
  const Reader source = data.is_none() ? nullptr : ImportStream(data);
  return ToBytes(call.Run([&, job = View(job), task = View(task)] {
    return jobs.Rewrite(job, task, source.get(), call.token());
  }));
}

nb::tuple CommitJob(const TableJobs& jobs, const nb::bytes& job, const nb::tuple& results) {
  const Interruptible call;
  return FromReport(call.Run([&, job = View(job), views = Views(results)] {
    return jobs.Commit(job, views, call.token());
  }));
}

int64_t Abort(const TableJobs& jobs, const nb::bytes& job, const nb::tuple& results) {
  const Interruptible call;
  return call.Run([&, job = View(job), views = Views(results)] {
    return jobs.Abort(job, views, call.token());
  });
}

}  // namespace

void DefineJobs(nb::module_& module) {
  nb::class_<TableJobs>(module, "Jobs")
      .def_static("connect", Connect)
      .def("plan_scan", PlanScan)
      .def("plan_write", PlanWrite)
      .def("plan_optimize", PlanOptimize)
      .def("plan_merge", PlanMerge)
      .def("scan", ScanTask)
      .def("write", WritePart)
      .def("rewrite", Rewrite, nb::arg("job"), nb::arg("task"), nb::arg("source").none())
      .def("commit", CommitJob)
      .def("abort", Abort);
}

}  // namespace ebro::python
