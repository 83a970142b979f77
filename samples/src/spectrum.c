/* The native half of Spectrum.java. Nothing ever sets `current_plan`. */
#include <jni.h>

struct plan { int points; double scale; };
struct plan *current_plan;

double plan_scale(const struct plan *plan, int points)
{
    return plan->scale / points;
}

JNIEXPORT jdouble JNICALL Java_Spectrum_transform(JNIEnv *env, jclass owner, jint points)
{
    return plan_scale(current_plan, points);
}
