// The conformance suite with no library but libc, for cross builds.
#include "kernels/conformance/conformance.h"
#include "tests/kernels/gradients.h"

#include <stdio.h>

enum { ROUNDS = 20 };

int main(void) {
    CpuVariant variants[MAX_CPU_VARIANTS];
    int failures = 0;
    for (int i = 0, count = cpu_variants(variants); i < count; i++) {
        for (int check = 0; variants[i].supported && conformance_name(check); check++) {
            Finding finding = {"ok"};
            failures += !conformance_check(variants[i].backend, (DeviceOptions){0}, check, ROUNDS, &finding);
            printf("%s: %s: %s\n", variants[i].backend->name, conformance_name(check), finding.text);
        }
        if (variants[i].supported) {
            Finding finding = {"ok"};
            failures += !gradients_check_all(variants[i].backend, variants[i].backward, DTYPE_F16, &finding);
            printf("%s: gradients: %s\n", variants[i].backend->name, finding.text);
        }
    }
    return failures != 0;
}
