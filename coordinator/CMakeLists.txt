add_subdirectory(server)
add_subdirectory(web)

add_library(longhaul_coordinator STATIC
  cli.c cli_job.c columns.c commands.c progress.c resume.c run.c terminal.c usage.c
  dispatch/dispatcher.c dispatch/handout.c dispatch/ledger.c dispatch/needs.c
  service/access.c service/board.c service/client.c service/posting.c service/queue.c service/service.c
  compare/change.c compare/compare.c compare/comparison.c compare/differences.c compare/pairing.c
  compare/scores.c compare/text.c compare/timings.c
  dashboard/accepted.c dashboard/dashboard.c dashboard/findings.c dashboard/history.c dashboard/levels.c
  dashboard/past_run.c dashboard/series.c dashboard/site.c dashboard/site_data.c dashboard/trend.c
  export/export.c export/github_benchmark.c export/junit.c export/lm_eval.c export/longbench.c
  export/markdown_report.c export/out_folder.c export/prometheus.c export/sample_files.c report/result_row.c
  completion.c examples.c man_page.c
  markdown.c sheet.c
  plan/byte_text.c plan/prompts.c
  plan/fit.c plan/manifest.c plan/manifest_cache.c plan/model.c plan/plan.c plan/prefix.c plan/schedule.c plan/summary.c
  plan/windows.c
  plan/timings.c plan/timings_summary.c
  report/gpu_readings.c report/timing_metrics.c report/timing_rows.c report/timing_table.c
  report/aggregate.c report/averages.c report/csv.c report/measure.c report/report.c report/statistics.c
  report/page.c report/page_latency.c report/page_lengths.c report/page_samples.c report/page_timeline.c
  report/batch.c report/clusters.c report/student.c report/verdicts.c report/record_view.c report/table.c
  store/files.c store/folder.c store/index.c store/journal.c store/lock.c
  store/program.c store/record.c store/samples.c store/timestamp.c)
target_compile_definitions(longhaul_coordinator PRIVATE LONGHAUL_VERSION="${PROJECT_VERSION}")
target_link_libraries(longhaul_coordinator
  PUBLIC longhaul_common longhaul_server longhaul_web
  PRIVATE longhaul_hub longhaul_jobs longhaul_text PkgConfig::XXHASH)

include(main.cmake OPTIONAL)
